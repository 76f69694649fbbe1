"""Loading what a report is about. All of the package's reading of runs happens here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pat_tui.analysis.data.cohorts import NamedRun
from pat_tui.analysis.data.run_outcomes import steering
from pat_tui.domain import limits
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.text import well_formed
from pat_tui.host.user_files import read_text
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.store.sources import find_sources


@dataclass
class Inputs:
    """`planned` holds every cell of every sweep, and `files` the name and text of each CSV file."""

    runs: list[NamedRun] = field(default_factory=list)
    planned: list[RunSpec] = field(default_factory=list)
    files: list[tuple[str, str]] = field(default_factory=list)


def load(paths: Iterable[Path], *, every_turn: bool = True) -> Inputs:
    """Without `every_turn`, only a steered run makes it read the turns."""
    inputs = Inputs()
    folders: list[RunFolder] = []
    for source in (source for path in paths for source in find_sources(path)):
        if isinstance(source, ExperimentFolder):
            inputs.planned += [cell.spec for cell in source.plan().cells if source.is_sweep]
            folders += source.runs()
        else:
            text = read_text(source, limits.CSV_BYTES, exported=True)
            inputs.files.append((well_formed(str(source)), text))
    inputs.runs = _read(folders, every_turn)
    if not every_turn and any(steering(run.trajectories) for run in inputs.runs):
        inputs.runs = _read(folders, every_turn=True)
    inputs.files.sort()
    return inputs


def _read(folders: Sequence[RunFolder], every_turn: bool) -> list[NamedRun]:
    runs = []
    for folder in folders:
        with Reader(folder) as reader:
            cell = reader.spec.cell
            namesakes = {other for other in folders if other.path.name == folder.path.name}
            name = folder.path.name if len(namesakes) == 1 else str(folder.path)
            trajectories = reader.trajectories(every_turn=every_turn)
            runs.append(NamedRun(cell.name if cell else well_formed(name), trajectories))
    return runs
