"""Cached folders that are made once, and appear whole or not at all."""

from collections.abc import Callable
from pathlib import Path

from pat_tui.host.folders import creation_lock, remove_tree


def made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    """Creates `folder` if it is missing. `make` fills a draft, and files beside it are removed."""
    if folder.is_dir():
        return folder
    with creation_lock(folder):
        if not folder.is_dir():
            remove_tree(work := folder.with_suffix(".part"))
            try:
                (draft := work / "draft").mkdir(parents=True)
                make(draft)
                draft.rename(folder)
            finally:
                remove_tree(work)
    return folder
