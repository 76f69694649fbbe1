"""Opening the console in this terminal."""

import gc

from pat_tui.domain.errors import PatError
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.ui.tuning import tune


def open_console(run: ExperimentFolder | None) -> ExperimentFolder | None:
    """Opens it on a run, or on the list of runs. Returns the run that was open at the end."""
    tune()
    from pat_tui.ui.app import Console

    console = Console(run)
    gc.freeze()  # what has been imported need never be searched for garbage
    console.run()
    if console.return_code:
        raise PatError("the console failed", "The run is untouched; `pat status` shows it.")
    return console.run_open
