"""The files of a run's best submission."""

import shutil
import stat
from pathlib import Path

from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader


def write_winner(run: RunFolder, folder: Path) -> int:
    """Copies the best submission's files. Returns 1, or 0 if no submission is valid."""
    with Reader(run) as reader:
        best = reader.status().best
    if best is None:
        return 0
    shutil.copytree(best.files, folder, symlinks=True, copy_function=_copy, dirs_exist_ok=True)
    return 1


def _copy(source: str, target: str) -> None:
    """Keeps only the owner's execute bit, since an agent chose the file's mode."""
    shutil.copyfile(source, target)
    if Path(source).stat().st_mode & stat.S_IXUSR:
        Path(target).chmod(Path(target).stat().st_mode | stat.S_IXUSR)
