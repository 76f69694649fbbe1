"""The folders of pat's cache, runs, bundled files and temporary files."""

import os
import secrets
import shlex
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path, user_data_path

from pat_tui.host.cache_locks import claim_name
from pat_tui.host.progress import say

PACKAGE = Path(__file__).resolve().parent.parent


def cache_folder(*parts: str) -> Path:
    folder = Path(os.environ.get("PAT_CACHE") or user_cache_path("pat")).absolute().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_entry(folder: str, name: str) -> Path:
    """The path of a cache entry, which is kept from `pat clean` until this process ends."""
    claim_name(cache_folder(), name)
    return cache_folder(folder) / name


def claim(path: Path) -> None:
    """Keeps from `pat clean` any cache entry that holds `path`, directly or through links."""
    with suppress(OSError):  # with no cache, there is nothing to lose
        root = cache_folder()
        for name in {*path.parts, *Path(os.path.realpath(path)).parts}:
            claim_name(root, name)


def runs_folder() -> Path:
    return Path(os.environ.get("PAT_RUNS") or user_data_path("pat") / "runs").absolute()


def bundled_folder() -> Path:
    """The parent of tasks/, verifiers/ and models/: inside an installed wheel, or the checkout."""
    inside = PACKAGE / "bundled"
    return inside if inside.is_dir() else PACKAGE.parent


@contextmanager
def creation_lock(target: Path) -> Iterator[None]:
    """Keeps two pat processes from making the same cache entry at once."""
    from filelock import FileLock, Timeout  # slow to import, and the console never needs it

    lock = FileLock(target.with_name(target.name + ".lock"))
    try:
        lock.acquire(timeout=1)
    except Timeout:
        say(f"Waiting for another pat process to finish {target.name}")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@asynccontextmanager
async def private_folder(parent: Path = Path("/tmp")) -> AsyncIterator[Path]:
    """A folder that only its owner can enter, and that is removed however pat ends.

    The default suits sockets: TMPDIR can be too long for one, and XDG_RUNTIME_DIR ends at logout.
    """
    from pat_tui.host.child_process import child_process

    folder = parent / f"pat-{secrets.token_hex(5)}"
    claim(folder)
    folder.mkdir(mode=0o700)
    async with child_process(["sleep", "infinity"], cleanup=removal_command(folder)):
        yield folder


def removal_command(folder: Path) -> str:
    """A shell command that removes a tree, however deep or locked, and follows no link."""
    path = shlex.quote(str(folder.absolute()))
    return f"rm -rf {path} 2>/dev/null || {{ chmod -R u+rwx {path}; rm -rf {path}; }}"


def remove_tree(folder: Path) -> None:
    subprocess.run(removal_command(folder), shell=True, check=False, capture_output=True)
