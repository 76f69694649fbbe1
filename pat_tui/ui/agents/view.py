"""Every agent, beside the transcript of the selected one."""

from collections.abc import Collection

from textual.app import ComposeResult

from pat_tui.domain.experiment.steering import Action
from pat_tui.store.reader import Reader
from pat_tui.ui.agents.table import Roll, roll_call
from pat_tui.ui.agents.transcript import Transcript
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.run.view import AGENT_ACTIONS, View


class Agents(View):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Agents Roll { height: auto; max-height: 34vh; }
    .-wide Agents {
        layout: horizontal;
        Roll { width: 40%; height: 1fr; max-height: 100%; }
    }
    """

    def __init__(self, reader: Reader) -> None:
        super().__init__(id="agents")
        self._roll = Roll()
        self._transcript = Transcript(reader)

    def compose(self) -> ComposeResult:
        yield from (self._roll, self._transcript)

    @property
    def subject(self) -> str | None:
        return str(self._roll.held) if self._roll.held else None

    @property
    def offers(self) -> Collection[Action]:
        return AGENT_ACTIONS

    def enter(self, team: str, agent: str | None) -> None:
        self._roll.select(agent)
        self.screen.set_focus(self._roll)

    async def show(self, snapshot: Snapshot) -> None:
        self._roll.set_rows(roll_call(snapshot, snapshot.status.teams))
        if presence := self._roll.selected:
            await self._transcript.show(presence)

    def on_table_chosen(self) -> None:
        self._transcript.focus()
