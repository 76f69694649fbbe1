"""How fast this machine spent the budget in recorded runs."""

from collections.abc import Sequence
from pathlib import Path

from pat_tui.analysis.data.team_curves import BudgetUnit
from pat_tui.analysis.planning.schedule import Pace
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.sources import find_sources


def measured_pace(paths: Sequence[Path], unit: BudgetUnit) -> Pace | None:
    """Over all the runs and sweeps together. None if they recorded no time."""
    sources = (source for path in paths for source in find_sources(path))
    folders = {source.path: source for source in sources if isinstance(source, ExperimentFolder)}
    spent = seconds = working = 0.0
    for _, folder in sorted(folders.items()):
        if not (status := folder.status()).seconds:
            continue
        agents = [agent for cell in status.cells for team in cell.teams for agent in team.agents]
        own = sum(agent.working_seconds for agent in agents)
        turns = sum(agent.turns for agent in agents)
        spent += {"tokens": status.usage.generated_tokens, "turns": turns, "seconds": own}[unit]
        seconds += status.seconds
        working += own
    if not (spent and working):
        return None
    return Pace(spent / seconds, spent / working, "measured in the given runs")
