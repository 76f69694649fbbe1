"""A line's worth about each of the user's runs, and the standing of a whole sweep."""

from dataclasses import dataclass

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.status import RunState, RunStatus, SweepStatus, sweep_state
from pat_tui.domain.experiment.sweep import SweepPlan
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.money import total_spending
from pat_tui.domain.units import plural
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.store.sweeps import SweepFolder


@dataclass(frozen=True)
class RunSummary:
    """A run that cannot be read has no `state`, and the reason as its `about`."""

    run: RunFolder | SweepFolder
    about: str
    state: RunState | None = None
    best: float | None = None
    budget_used: float = 0.0
    seconds: float = 0.0


def summarize(run: RunFolder | SweepFolder) -> RunSummary:
    try:
        return _summarize_sweep(run) if isinstance(run, SweepFolder) else _summarize_run(run)
    except PatError as error:
        return RunSummary(run, error.cause)


def read_sweep_status(sweep: SweepFolder) -> SweepStatus:
    return sweep_status(sweep, sweep.plan(), [_status(run) for run in sweep.runs()])


def sweep_status(sweep: SweepFolder, plan: SweepPlan, cells: list[RunStatus]) -> SweepStatus:
    states = {cell.state for cell in cells}
    teams = sum(len(cell.spec.members) // cell.spec.team_size for cell in plan.cells)
    if sum(len(cell.teams) for cell in cells) < teams:  # its engine has yet to store them
        states.add("running" if sweep.has_engine() else "interrupted")
    return SweepStatus(
        state=sweep_state(states),
        pid=next((cell.pid for cell in cells if cell.pid), None),
        interventions=sum(cell.interventions for cell in cells),
        usage=sum((cell.usage for cell in cells), Usage()),
        sweep=str(sweep.path),
        shard=str(plan.shard) if plan.shard.count > 1 else None,
        seconds=max((cell.seconds for cell in cells), default=0.0),
        cells=tuple(cells),
        spending=total_spending(cell.spending for cell in cells),
    )


def _status(run: RunFolder) -> RunStatus:
    with Reader(run) as reader:
        return reader.status()


def _summarize_run(run: RunFolder) -> RunSummary:
    with Reader(run) as reader:
        spec, status = reader.spec, reader.status()
    about = " · ".join(filter(None, (status.task, spec.lineup, spec.model.name, spec.label)))
    best = status.best.score if status.best else None
    return RunSummary(run, about, status.state, best, status.budget_used, status.seconds)


def _summarize_sweep(sweep: SweepFolder) -> RunSummary:
    status = read_sweep_status(sweep)
    tasks = ", ".join(dict.fromkeys(cell.task for cell in status.cells))
    parts = (f"sweep of {plural(len(status.cells), 'cell')}", tasks, status.progress)
    about = " · ".join(filter(None, parts))
    return RunSummary(sweep, about, status.state, None, status.budget_used, status.seconds)
