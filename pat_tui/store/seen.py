"""Which posts the operator has read. Only the engine writes the database, so this is a file."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

from pat_tui.store.folder import RunFolder


class Seen:
    """The file is only appended to, so that two consoles cannot undo each other's marks.

    If the folder is read-only, the marks last only as long as this object.
    """

    def __init__(self, run: RunFolder) -> None:
        self._path = run.path / "seen"
        self._posts: dict[str, set[int]] = defaultdict(set)
        with suppress(OSError):
            for team, number in re.findall(r"(t\d+) (\d+)\n", self._path.read_text("latin-1")):
                self._posts[team].add(int(number))

    def has(self, team: str, number: int) -> bool:
        return number in self._posts[team]

    def count(self, team: str) -> int:
        return len(self._posts[team])

    def mark(self, team: str, numbers: Iterable[int]) -> None:
        if new := set(numbers) - self._posts[team]:
            self._posts[team] |= new
            with suppress(OSError), self._path.open("a") as file:
                file.write("".join(f"{team} {number}\n" for number in new))
