"""Finding the runs, sweeps and files that a path stands for."""

from pathlib import Path

from pat_tui.domain.errors import BadInput
from pat_tui.host.folders import runs_folder
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import DATABASE, PLAN, kind_of

Source = ExperimentFolder | Path


def find_sources(path: Path) -> list[Source]:
    """A run, a sweep, a file, or the runs and sweeps just inside a folder."""
    places = (path, runs_folder() / path)
    try:
        for place in places:
            if found := _sources(place):
                return found
        exists = any(place.exists() for place in places)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", "Check the path.") from None
    raise BadInput(
        f"{path} holds no run or sweep" if exists else f"{path} does not exist",
        "Give the folder that `pat run` or `pat sweep` printed, or a CSV file.",
    )


def _sources(path: Path) -> list[Source]:
    if not path.exists():
        return []
    if not path.is_dir():
        return _sources(path.parent) if path.name in (DATABASE, PLAN) else [path]
    folders = [path] if kind_of(path) else filter(kind_of, sorted(path.iterdir()))
    return [ExperimentFolder(folder.resolve()) for folder in folders]
