"""The recorded curves that a plan is made from, whether they came from runs or CSV files."""

from dataclasses import dataclass

from pat_tui.analysis.data.team_curves import BudgetUnit, TeamCurve
from pat_tui.domain.verdict import Direction


@dataclass(frozen=True)
class Pilot:
    """Independent teams with the same settings, apart from their size and budget.

    `turn` is how far an agent may go past a round, since it waits only between turns. With
    `at_deadline`, a curve has a score only at its end.
    """

    curves: tuple[TeamCurve, ...]
    unit: BudgetUnit
    direction: Direction = Direction.MAXIMIZE
    failure_score: float = 0.0
    turn: float = 0.0
    at_deadline: bool = False
    task: str | None = None
    model: str | None = None
    notes: tuple[str, ...] = ()
