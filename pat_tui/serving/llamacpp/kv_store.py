"""Files of saved contexts: in shared memory up to one cap, and on disk up to another.

llama-server saves to a single folder, so that folder holds a link to each file.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

Tier = Literal["memory", "disk"]


@dataclass(eq=False)
class SlotFile:
    """A saved context. The server knows it by `name`. It is `busy` while being written or read."""

    name: str
    tier: Tier
    size: int
    busy: bool = True
    owners: int = 1


@dataclass(frozen=True)
class Store:
    """One tier's folder, and its limit in bytes."""

    folder: Path
    cap: int


class KvStore:
    def __init__(self, links: Path, memory: Store, disk: Store) -> None:
        self.links = links
        self._stores: dict[Tier, Store] = {"memory": memory, "disk": disk}
        self._files: dict[str, SlotFile] = {}
        self._used: Counter[Tier] = Counter()
        self._numbers = count()

    @property
    def capacity(self) -> int:
        return sum(store.cap for store in self._stores.values())

    def used(self, tier: Tier) -> int:
        return self._used[tier]

    def reserve(
        self, owner: str, size: int, later: Sequence[str], *, soon: bool = True
    ) -> SlotFile | None:
        """Makes a place for the owner's file. None if there is no room.

        It may drop the files of the `later` owners, the last first. A file that is not needed
        `soon` goes to disk if it fits there.
        """
        self.discard(owner)
        self._make_room(size, later)
        tiers: tuple[Tier, ...] = ("memory", "disk") if soon else ("disk", "memory")
        tier = next((tier for tier in tiers if self._fits(tier, size)), None)
        if tier is None:
            return None
        file = SlotFile(f"{next(self._numbers)}.slot", tier, size)
        try:
            (self.links / file.name).symlink_to(self._path(file))
        except OSError:
            return None
        self._files[owner] = file
        self._used[tier] += size
        return file

    def written(self, owner: str, file: SlotFile, size: int) -> None:
        """Records the real size of a reserved file, and drops it if that breaks the cap."""
        if self._files.get(owner) is not file:  # its owner has finished meanwhile
            self._delete(file)
            return
        self._used[file.tier] += size - file.size
        file.size, file.busy = size, False
        if self.used(file.tier) > self._stores[file.tier].cap:
            self.discard(owner)

    def take(self, owner: str) -> SlotFile | None:
        """The owner's file, which is not dropped to make room until it is put back."""
        if file := self._files.get(owner):
            file.busy = True
        return file

    def share(self, owner: str, other: str) -> None:
        """Gives `other` the same file, which stays until both have discarded it."""
        if file := self._files.get(owner):
            self.discard(other)
            self._files[other] = file
            file.owners += 1

    def put_back(self, owner: str) -> None:
        if file := self._files.get(owner):
            file.busy = False

    def discard(self, owner: str) -> None:
        if file := self._files.pop(owner, None):
            file.owners, file.busy = file.owners - 1, False
            if not file.owners:
                self._used[file.tier] -= file.size
                self._delete(file)

    def _fits(self, tier: Tier, size: int) -> bool:
        return self.used(tier) + size <= self._stores[tier].cap

    def _make_room(self, size: int, later: Sequence[str]) -> None:
        for owner in reversed(later):
            if self._fits("memory", size) or self._fits("disk", size):
                return
            if (file := self._files.get(owner)) and not file.busy:
                self.discard(owner)

    def _path(self, file: SlotFile) -> Path:
        return self._stores[file.tier].folder / file.name

    def _delete(self, file: SlotFile) -> None:
        for path in (self._path(file), self.links / file.name):
            with suppress(OSError):
                path.unlink()
