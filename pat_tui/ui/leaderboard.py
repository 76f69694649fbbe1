"""The teams, best first."""

from textual.content import Content

from pat_tui.domain.spec import RunSpec
from pat_tui.domain.status import TeamStatus
from pat_tui.domain.verdict import Direction
from pat_tui.ui import cells
from pat_tui.ui.table import Column, Table


class Leaderboard(Table[TeamStatus]):
    BORDER_TITLE = "Leaderboard"

    def __init__(self, spec: RunSpec) -> None:
        super().__init__(_columns(spec), key=lambda team: team.id)
        better = "higher" if spec.direction is Direction.MAXIMIZE else "lower"
        self.border_subtitle = f"{better} is better"


def _columns(spec: RunSpec) -> list[Column[TeamStatus]]:
    digits = len(str(spec.agents // spec.team_size))
    columns: list[Column[TeamStatus]] = [
        Column("#", digits, _rank, right=True),
        Column("team", max(4, digits + 1), lambda team, _: Content.styled(team.id, "bold")),
        Column("best", cells.SCORE_WIDTH, _best),
        Column("budget", 6, lambda team, width: cells.meter(team.budget_used, width), grows=True),
        Column("state", cells.STATE_WIDTH, lambda team, _: cells.state(team.state)),
        Column("tokens", 6, lambda t, _: cells.count(t.generated_tokens), right=True, needs=76),
        Column("posts", 5, lambda team, _: cells.count(team.posts), right=True),
        Column("subs", 5, lambda team, _: cells.count(team.submissions), right=True),
    ]
    return [column for column in columns if spec.team_size > 1 or column.title != "posts"]


def _rank(team: TeamStatus, _: int) -> Content:
    """Teams with no score are in no order worth a number."""
    return cells.quiet("" if team.score is None else str(team.rank))


def _best(team: TeamStatus, width: int) -> Content:
    return cells.score(team.score, width, "bold $success" if team.rank == 1 else "")
