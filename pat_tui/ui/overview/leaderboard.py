"""The teams, best first."""

from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import TeamStatus
from pat_tui.domain.verdict import Direction
from pat_tui.ui.run.curves import Curve, Scale
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table


@dataclass(frozen=True)
class Standing:
    team: TeamStatus
    curve: Curve
    scale: Scale


def standings(snapshot: Snapshot) -> list[Standing]:
    teams = snapshot.status.leaderboard
    return [Standing(team, snapshot.curves[team.id], snapshot.scale) for team in teams]


class Leaderboard(Table[Standing]):
    def __init__(self, spec: RunSpec) -> None:
        super().__init__(_columns(spec), key=lambda row: row.team.id)
        better = "higher" if spec.direction is Direction.MAXIMIZE else "lower"
        self.label("Leaderboard", f"{better} is better")


def _columns(spec: RunSpec) -> list[Column[Standing]]:
    digits = len(str(spec.agents // spec.team_size))
    columns: list[Column[Standing]] = [
        Column("#", digits, _rank, right=True),
        Column("team", digits + 3, _name),
        Column("best", cells.SCORE_WIDTH, _best),
        Column("trend", 6, _trend, grows=True),
        Column("flat", 5, lambda row, _: cells.count(row.curve.flat_for), right=True, needs=60),
        Column("budget", 6, lambda r, width: cells.meter(r.team.budget_used, width), grows=True),
        Column("state", cells.STATE_WIDTH, lambda row, _: cells.state(row.team.state)),
        Column("tokens", 6, _tokens, right=True, needs=94),
        Column("posts", 5, lambda row, _: cells.count(row.team.posts), right=True),
        Column("subs", 5, lambda row, _: cells.count(row.team.submissions), right=True, needs=72),
    ]
    return [column for column in columns if spec.has_forum or column.title != "posts"]


def _rank(row: Standing, _: int) -> Content:
    """Teams with no score are in no order worth a number."""
    return cells.quiet("" if row.team.score is None else str(row.team.rank))


def _name(row: Standing, _: int) -> Content:
    return Content.assemble((row.team.id, "bold"), (" ⊘" if row.team.excluded else "", "$warning"))


def _tokens(row: Standing, _: int) -> str:
    return cells.count(row.curve.tokens + row.team.pending_tokens)


def _best(row: Standing, width: int) -> Content:
    return cells.score(row.team.score, width, "bold $success" if row.team.rank == 1 else "")


def _trend(row: Standing, width: int) -> Content:
    """Its best over its tokens so far, on a scale that all teams share. Taller is better."""
    scores = (row.curve.best_at(row.curve.tokens * n / width) for n in range(1, width + 1))
    shares = (None if score is None else row.scale.share(score) for score in scores)
    return cells.spark(shares, "$success 70%" if row.team.rank == 1 else "$secondary 50%")
