"""Copying plain files out of a folder that untrusted code may be changing at this moment.

Every step opens one name within an open folder and follows no link, so no race can lead outside.
"""

import errno
import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pat_tui.domain import limits
from pat_tui.domain.errors import PatError
from pat_tui.domain.task import Task
from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB, format_size
from pat_tui.host.folders import remove_tree

_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY | os.O_CLOEXEC
_KINDS = {stat.S_IFLNK: "a link", stat.S_IFIFO: "a pipe", stat.S_IFSOCK: "a socket"}
_LONGEST_PATH = 1024


@dataclass(frozen=True)
class Snapshot:
    """A copy of the submitted files. If `fault` says why there is none, `folder` is empty."""

    folder: Path
    digest: str
    fault: str = ""


@dataclass(frozen=True)
class FileSelection:
    """Which files to copy. If `lenient`, missing and special files are skipped, not refused."""

    paths: Sequence[str]
    exclude: Sequence[str] = ()
    lenient: bool = False

    @classmethod
    def of(cls, task: Task) -> "FileSelection":
        table = task.settings.submission
        return cls(table.paths, table.exclude, lenient=task.foreign is not None)

    def excludes(self, path: PurePosixPath) -> bool:
        patterns = (pattern.rstrip("/") for pattern in self.exclude)
        return any(fnmatchcase(text, p) for p in patterns for text in (str(path), path.name))


class _BadFiles(Exception):
    """Its message becomes the snapshot's fault."""


class _NoPlainFile(_BadFiles):
    """A path is missing, or is a link, a pipe, a socket or a device."""


def take_snapshot(source: Path, selection: FileSelection, target: Path) -> Snapshot:
    """Equal digests mean equal names, contents and execute bits, or the same fault."""
    copier = _Copier(target, selection)
    wanted = {PurePosixPath(path) for path in selection.paths}
    try:
        target.mkdir()
        with _opened(None, str(source.resolve()), PurePosixPath("the workspace")) as root:
            for path in sorted(path for path in wanted if wanted.isdisjoint(path.parents)):
                copier.copy_path(root, path)
    except _BadFiles as refusal:
        remove_tree(target)
        target.mkdir()
        fault = str(refusal)
        return Snapshot(target, hashlib.sha256(ascii(fault).encode()).hexdigest(), fault)
    except OSError as error:
        raise PatError(
            f"cannot copy a submission to {target}: {error.strerror}",
            "Check that its disk has room.",
        ) from error
    return Snapshot(target, copier.digest.hexdigest())


class _Copier:
    def __init__(self, target: Path, selection: FileSelection) -> None:
        self._selection = selection
        self._skipped = (_NoPlainFile,) if selection.lenient else ()
        self.digest = hashlib.sha256()
        self._target = target
        self._bytes = 0
        self._entries = 0

    def copy_path(self, root: int, path: PurePosixPath) -> None:
        with suppress(*self._skipped), ExitStack() as stack:
            handle = root
            for depth, name in enumerate(path.parts, start=1):
                so_far = PurePosixPath(*path.parts[:depth])
                handle = stack.enter_context(_opened(handle, name, so_far))
            (self._target / path).parent.mkdir(parents=True, exist_ok=True)
            self._copy(handle, path)

    def _copy(self, handle: int, path: PurePosixPath) -> None:
        if len(path.parts) > limits.SUBMISSION_DEPTH or len(bytes(path)) > _LONGEST_PATH:
            raise _BadFiles(
                f"A path has more than {limits.SUBMISSION_DEPTH} levels or {_LONGEST_PATH} bytes."
            )
        mode = os.fstat(handle).st_mode
        _require_plain(mode, path)
        if stat.S_ISREG(mode):
            self._copy_file(handle, path, 0o755 if mode & stat.S_IXUSR else 0o644)
            return
        (self._target / path).mkdir(exist_ok=True)
        self.digest.update(bytes(path) + b"/\0")
        for name in self._names(handle):
            if not self._selection.excludes(path / name):
                with suppress(*self._skipped), _opened(handle, name, path / name) as inner:
                    self._copy(inner, path / name)

    def _names(self, handle: int) -> list[str]:
        names = []
        with os.scandir(handle) as entries:
            for entry in entries:
                self._entries += 1
                if self._entries > limits.SUBMISSION_ENTRIES:
                    raise _BadFiles(f"There are more than {limits.SUBMISSION_ENTRIES:,} files.")
                if entry.name != "__pycache__":
                    names.append(entry.name)
        return sorted(names)

    def _copy_file(self, handle: int, path: PurePosixPath, mode: int) -> None:
        self._require_room(os.fstat(handle).st_size)
        modified = os.fstat(handle).st_mtime_ns
        content = hashlib.sha256()
        with (self._target / path).open("xb") as file:
            os.fchmod(file.fileno(), mode)
            while chunk := os.read(handle, MIB):
                self._require_room(len(chunk))
                self._bytes += file.write(chunk)
                content.update(chunk)
        # By these times, make tells which built files are out of date.
        os.utime(self._target / path, ns=(modified, modified))
        self.digest.update(bytes(path) + f"\0{mode}\0".encode() + content.digest())

    def _require_room(self, size: int) -> None:
        if self._bytes + size > limits.SUBMISSION_BYTES:
            raise _BadFiles(f"The files are larger than {format_size(limits.SUBMISSION_BYTES)}.")


@contextmanager
def _opened(folder: int | None, name: str, path: PurePosixPath) -> Iterator[int]:
    try:
        # Opening a pipe or a device can have effects, so look first. fstat settles any race.
        _require_plain(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode, path)
        handle = os.open(name, _OPEN, dir_fd=folder)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO):
            raise  # the machine's fault, which must not become a verdict
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            raise _NoPlainFile(f"{_shown(path)} is missing.") from None
        raise _BadFiles(f"{_shown(path)} cannot be read: {error.strerror}.") from None
    try:
        yield handle
    finally:
        os.close(handle)


def _require_plain(mode: int, path: PurePosixPath) -> None:
    if not stat.S_ISREG(mode) and not stat.S_ISDIR(mode):
        kind = _KINDS.get(stat.S_IFMT(mode), "a device")
        raise _NoPlainFile(
            f"{_shown(path)} is {kind}. Only plain files and folders can be submitted."
        )


def _shown(path: PurePosixPath) -> str:
    return one_line(bytes(path).decode(errors="replace"), 200)
