"""One line about a run or a sweep, for lists of them."""

from dataclasses import dataclass

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.status import RunState
from pat_tui.domain.units import plural
from pat_tui.store.experiment import ExperimentFolder


@dataclass(frozen=True)
class RunSummary:
    """If the run cannot be read, `state` is None and `about` gives the reason."""

    run: ExperimentFolder
    about: str
    state: RunState | None = None
    best: float | None = None
    budget_used: float = 0.0
    seconds: float = 0.0


def summarize(folder: ExperimentFolder) -> RunSummary:
    try:
        plan = folder.plan()
        status = folder.combine(plan, folder.run_statuses())
    except PatError as error:
        return RunSummary(folder, error.cause)
    tasks = ", ".join(dict.fromkeys(cell.task for cell in status.cells))
    if plan.is_sweep:
        best = None  # cells' scores may not be comparable
        parts = [f"sweep of {plural(len(status.cells), 'cell')}", tasks, status.progress]
    else:
        best, spec = status.cells[0].best, plan.cells[0].spec
        parts = [tasks, spec.lineup, spec.model.name, spec.label or ""]
    about, score = " · ".join(filter(None, parts)), best.score if best else None
    return RunSummary(folder, about, status.state, score, status.budget_used, status.seconds)
