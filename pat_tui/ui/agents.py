"""The selected team's agents."""

from textual.content import Content

from pat_tui.domain.status import AgentStatus, TeamStatus
from pat_tui.domain.units import format_duration
from pat_tui.ui import cells
from pat_tui.ui.table import Column, Table

_COLUMNS: list[Column[AgentStatus]] = [
    Column("agent", 5, lambda agent, _: Content.styled(agent.id, "$secondary")),
    Column("best", cells.SCORE_WIDTH, lambda agent, width: cells.score(agent.score, width)),
    Column("budget", 6, lambda a, width: cells.meter(a.budget_used, width), grows=True),
    Column("state", cells.STATE_WIDTH, lambda agent, _: cells.state(agent.state)),
    Column("turns", 5, lambda agent, _: cells.count(agent.turns), right=True, needs=44),
    Column("tokens", 6, lambda a, _: cells.count(a.generated_tokens), right=True, needs=52),
    Column("context", 7, lambda a, _: cells.count(a.context_tokens), right=True, needs=62),
    Column("working", 7, lambda a, _: format_duration(a.working_seconds), right=True, needs=80),
]


class Agents(Table[AgentStatus]):
    BORDER_TITLE = "Agents"

    def __init__(self) -> None:
        super().__init__(_COLUMNS, key=lambda agent: agent.id)
        self._team: str | None = None

    def show(self, team: TeamStatus) -> None:
        if team.id != self._team:
            self._team = team.id
            self.border_title = Content(f"Agents of {team.id}")
        self.set_rows(team.agents)
