"""Locks that mark cache entries as in use, so that `pat clean` leaves them alone.

Each entry's name maps to one byte of one lock file, so a process keeps only one file open. A user
of the entry holds a shared lock on that byte until it exits, and `pat clean` needs it exclusively.
"""

import fcntl
import hashlib
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_FILE = "in-use.lock"
_FLOCK = struct.Struct("hhqqi4x")


def claim_name(root: Path, name: str) -> None:
    """Marks an entry as in use. Waits if it is being deleted, so look for it only afterwards."""
    with suppress(OSError):  # what cannot be locked cannot be cleaned either
        fcntl.fcntl(_own_file(root), fcntl.F_OFD_SETLKW, _byte(name, fcntl.F_RDLCK))


def is_claimed(root: Path, name: str) -> bool:
    with (root / _FILE).open("a") as file:
        holder = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _byte(name, fcntl.F_WRLCK))
    return bool(_FLOCK.unpack(holder)[0] != fcntl.F_UNLCK)


@contextmanager
def lock_if_unused(root: Path, name: str) -> Iterator[bool]:
    """Yields whether the entry is unused. If so, nobody can claim it until the block ends."""
    with (root / _FILE).open("a") as file:
        try:
            fcntl.fcntl(file, fcntl.F_OFD_SETLK, _byte(name, fcntl.F_WRLCK))
            alone = True
        except (BlockingIOError, PermissionError):
            alone = False
        yield alone


@cache
def _own_file(root: Path) -> int:
    return os.open(root / _FILE, os.O_RDONLY | os.O_CREAT, 0o666)


def _byte(name: str, kind: int) -> bytes:
    offset = int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:7])
    return _FLOCK.pack(kind, os.SEEK_SET, offset, 1, 0)
