"""What a command prints once an engine has ended, or the console has closed."""

from pat_tui.cli.output.summary import show_standing
from pat_tui.cli.output.sweep_summary import show_sweep_standing
from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.reader import Reader

_TEAMS_SHOWN = 10


def show_ending(folder: ExperimentFolder) -> None:
    wait_if_stopping(folder)
    show()
    status = folder.status()
    if folder.is_sweep:
        show_sweep_standing(status)
    else:
        show_standing(status.cells[0], folder.plan().cells[0].spec, _TEAMS_SHOWN)
    for cell in status.cells:
        if cell.state == "failed":
            raise PatError(cell.error or "the run failed")


def wait_if_stopping(folder: ExperimentFolder) -> None:
    for run in folder.runs():
        with Reader(run) as reader:
            if reader.stopping():
                run.wait_for_engine()
    if folder.is_sweep and not folder.status().live:
        folder.wait_for_engine()
