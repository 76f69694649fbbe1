"""A line's worth about each of the user's runs."""

from dataclasses import dataclass

from pat_tui.domain.errors import PatError
from pat_tui.domain.status import RunState
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader


@dataclass(frozen=True)
class RunSummary:
    """A run that cannot be read has no `state`, and the reason as its `about`."""

    run: RunFolder
    about: str
    state: RunState | None = None
    best: float | None = None
    budget_used: float = 0.0
    seconds: float = 0.0


def summarize(run: RunFolder) -> RunSummary:
    try:
        with Reader(run) as reader:
            spec, status = reader.spec, reader.status()
    except PatError as error:
        return RunSummary(run, error.cause)
    agents = [agent for team in status.teams for agent in team.agents]
    return RunSummary(
        run,
        " · ".join(filter(None, (status.task, spec.lineup, spec.model.name, spec.label))),
        status.state,
        status.best.score if status.best else None,
        sum(agent.budget_used for agent in agents) / len(agents),
        status.seconds,
    )
