"""A table of agents, with what each is waiting for."""

from collections.abc import Iterable
from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain.experiment.status import AgentStatus, TeamStatus
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table

_SLOT = "a slot"


@dataclass(frozen=True)
class Presence:
    """`awaits` is empty unless it is running. It has been on this step for `seconds`."""

    agent: AgentStatus
    team: str
    awaits: str = ""
    seconds: int = 0


def roll_call(snapshot: Snapshot, teams: Iterable[TeamStatus]) -> list[Presence]:
    return [_presence(snapshot, team.id, agent) for team in teams for agent in team.agents]


def _presence(snapshot: Snapshot, team: str, agent: AgentStatus) -> Presence:
    if agent.state != "running":
        return Presence(agent, team)
    if not snapshot.machine:
        return Presence(agent, team, "the start")
    step = snapshot.steps[agent.id]
    if step.tool is not None:
        awaits = "the verifier" if step.tool == "submit" else one_line(step.tool, 20) or "a tool"
    else:
        awaits = "the model" if agent.id in snapshot.generating else _SLOT
    # By the engine's last reading, which is also when it said who was generating.
    return Presence(agent, team, awaits, max(0, int(snapshot.machine[-1].at - step.since)))


def _waiting(row: Presence, _: int) -> Content:
    if not row.awaits:
        return cells.state(row.agent.state)
    if row.awaits == _SLOT:
        return cells.quiet(f"○ {row.awaits}")
    if tokens := row.agent.pending_tokens:
        return Content.styled("● model", "$success") + cells.quiet(f" +{cells.count(tokens)}")
    return Content.styled(f"● {row.awaits}", "$success")


def _duration(row: Presence, _: int) -> Content:
    return cells.quiet(format_duration(row.seconds) if row.awaits else "")


_COLUMNS: list[Column[Presence]] = [
    Column("agent", 5, lambda row, _: cells.name(row.agent.id)),
    Column("team", 4, lambda row, _: row.team),
    Column("best", 9, lambda row, width: cells.score(row.agent.score, width)),
    Column("waiting for", 14, _waiting, needs=36),
    Column("", 6, _duration, right=True, needs=44),
    Column("budget", 6, lambda r, w: cells.meter(r.agent.budget_so_far, w), grows=True, needs=52),
    Column("turns", 5, lambda row, _: cells.count(row.agent.turns), right=True, needs=58),
    Column("tokens", 6, lambda r, _: cells.count(r.agent.tokens_so_far), right=True, needs=66),
    Column("context", 7, lambda r, _: cells.count(r.agent.context_tokens), right=True, needs=74),
]


class Roll(Table[Presence]):
    def __init__(self) -> None:
        super().__init__(_COLUMNS, key=lambda row: row.agent.id, empty="All have been moved away.")
        self.label("Agents")
