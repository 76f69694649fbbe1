"""A table of agents, with what each is waiting for."""

from collections.abc import Iterable
from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain.experiment.status import AgentStatus, TeamStatus
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration
from pat_tui.ui.run.poller import RunSnapshot
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.table import Column, Table

_SLOT, _ROUND = "a slot", "the round"


@dataclass(frozen=True)
class AgentRow:
    """`waiting_for` is empty unless the agent is running. It has been waiting for `seconds`."""

    agent: AgentStatus
    team: str
    waiting_for: str = ""
    seconds: int = 0


def _row(snapshot: RunSnapshot, team: str, agent: AgentStatus) -> AgentRow:
    if agent.state != "running":
        return AgentRow(agent, team)
    if not snapshot.machine:
        return AgentRow(agent, team, "the start")
    step = snapshot.steps[agent.id]
    if step.tool is not None:
        awaited = "the verifier" if step.tool == "submit" else one_line(step.tool, 20) or "a tool"
    else:
        idle = _ROUND if agent.waits_at else _SLOT
        awaited = "the model" if agent.id in snapshot.generating else idle
    # Measured at the engine's last sample, which is also when it said who was generating.
    return AgentRow(agent, team, awaited, max(0, int(snapshot.machine[-1].at - step.since)))


def _waiting(row: AgentRow, _: int) -> Content:
    if not row.waiting_for:
        return styled.state(row.agent.state)
    if row.waiting_for in (_SLOT, _ROUND):
        return styled.quiet(f"○ {row.waiting_for}")
    if tokens := row.agent.pending_tokens:
        return Content.styled("● model", "$success") + styled.quiet(f" +{styled.count(tokens)}")
    return Content.styled(f"● {row.waiting_for}", "$success")


def _duration(row: AgentRow, _: int) -> Content:
    return styled.quiet(format_duration(row.seconds) if row.waiting_for else "")


_COLUMNS: list[Column[AgentRow]] = [
    Column("agent", 5, lambda row, _: styled.name(row.agent.id)),
    Column("team", 4, lambda row, _: row.team),
    Column("best", 9, lambda row, width: styled.score(row.agent.score, width)),
    Column("waiting for", 14, _waiting, needs=36),
    Column("", 6, _duration, right=True, needs=44),
    Column("budget", 6, lambda r, w: styled.meter(r.agent.budget_so_far, w), grows=True, needs=52),
    Column("turns", 5, lambda row, _: styled.count(row.agent.turns), right=True, needs=58),
    Column("tokens", 6, lambda r, _: styled.count(r.agent.tokens_so_far), right=True, needs=66),
    Column("context", 7, lambda r, _: styled.count(r.agent.context_tokens), right=True, needs=74),
]


class AgentTable(Table[AgentRow]):
    def __init__(self) -> None:
        empty = "All have been moved away."
        super().__init__(_COLUMNS, lambda row: row.agent.id, "Agents", empty=empty)

    def show(self, snapshot: RunSnapshot, teams: Iterable[TeamStatus]) -> None:
        self.set_rows([_row(snapshot, team.id, agent) for team in teams for agent in team.agents])
