"""The Agents tab: every agent, and the transcript of the selected one."""

from pat_tui.domain.experiment.steering import Action
from pat_tui.store.reader import Reader
from pat_tui.ui.panes.agents import AgentTable
from pat_tui.ui.panes.transcript import TranscriptTable
from pat_tui.ui.run.poller import RunSnapshot
from pat_tui.ui.run.view import AGENT_ACTIONS, View


class AgentsView(View):
    TITLE, KEY = "Agents", "3"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    AgentsView AgentTable { height: auto; max-height: 34vh; }
    .-wide AgentsView {
        layout: horizontal;
        AgentTable { width: 40%; height: 1fr; max-height: 100%; }
    }
    """

    def __init__(self, reader: Reader) -> None:
        self._agents, self._transcript = AgentTable(), TranscriptTable(reader)
        super().__init__(reader, self._agents, self._transcript, subjects=self._agents)

    def offers(self, action: Action) -> bool:
        return action in AGENT_ACTIONS

    def enter(self, team: str, agent: str | None) -> None:
        self._agents.select(agent)
        self.screen.set_focus(self._agents)

    async def show(self, snapshot: RunSnapshot) -> None:
        self._agents.show(snapshot, snapshot.status.teams)
        if row := self._agents.selected:
            await self._transcript.show(row)

    def on_table_chosen(self) -> None:
        self._transcript.focus()
