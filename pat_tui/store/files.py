"""Reading a submission's files for display: within limits, and never through a link."""

import os
import stat
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pat_tui.domain.units import KIB

MOST_FILES = 200
FILE_BYTES = 128 * KIB
ALL_BYTES = 512 * KIB

_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC


@dataclass(frozen=True)
class File:
    """A file of `size` bytes. `head` is its start, as far as the limits allow."""

    size: int
    head: bytes

    @property
    def whole(self) -> bool:
        return len(self.head) >= self.size


@dataclass(frozen=True)
class Files:
    """`gaps` says why the list of files is incomplete, if it is."""

    by_path: dict[str, File]
    gaps: list[str]


def read_files(folder: Path) -> Files:
    files, room = Files({}, []), ALL_BYTES
    try:
        with closing(_plain_files(folder)) as found:
            for path, name, parent in islice(found, MOST_FILES):
                with open(os.open(name, _OPEN, dir_fd=parent), "rb") as source:
                    file = File(
                        os.fstat(source.fileno()).st_size, source.read(min(room, FILE_BYTES))
                    )
                files.by_path[path] = file
                room -= len(file.head)
            if next(found, None):
                files.gaps.append(f"Only the first {MOST_FILES} files are shown.")
    except OSError as error:
        files.gaps.append(f"The files cannot be read: {error.strerror}.")
    return files


def _plain_files(folder: Path) -> Generator[tuple[str, str, int], None, None]:
    """Yields each file's path within `folder`, its name, and a descriptor of its own folder."""
    for place, folders, names, parent in os.fwalk(folder, follow_symlinks=False):
        folders.sort()
        for name in sorted(names):
            if stat.S_ISREG(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode):
                path = Path(place, name).relative_to(folder)
                yield bytes(path).decode(errors="replace"), name, parent
