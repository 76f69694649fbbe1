"""The Log tab: every intervention, and the latest problems and events."""

import asyncio

from textual.containers import Vertical
from textual.content import Content

from pat_tui.domain.text import one_line
from pat_tui.store.queries.accounts import Intervention
from pat_tui.store.reader import Reader
from pat_tui.ui.panes.events import EventTable, row_viewer
from pat_tui.ui.run.poller import RunSnapshot
from pat_tui.ui.run.view import View
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.table import Column, Table


def _command(entry: Intervention, _: int) -> Content:
    text = Content(one_line(str(entry.command), 300))
    style = "bold $primary" if entry.command.rule else "bold $accent"
    return text.stylize(style, 0, len(text.plain.partition(" ")[0]))


_COLUMNS: list[Column[Intervention]] = [
    Column("time", 15, lambda entry, _: styled.clock(entry.at, "%b %d %H:%M:%S")),
    Column("command", 8, _command, grows=True),
]


class InterventionTable(Table[Intervention]):
    def __init__(self, *, rules: bool) -> None:
        title = "Interventions and rules' decisions" if rules else "Interventions"
        empty = "Nobody has steered this run."
        super().__init__(_COLUMNS, lambda row: row.command.key, title, empty=empty)

    def action_choose(self) -> None:
        if row := self.selected:
            self.app.push_screen(row_viewer(str(row.command)))


class LogView(View):
    TITLE, KEY = "Log", "5"
    SCOPED_CSS = False
    DEFAULT_CSS = """
    LogView > Vertical { height: 2fr; }
    .-wide LogView {
        layout: horizontal;
        & > Vertical { height: 1fr; }
    }
    """

    def __init__(self, reader: Reader) -> None:
        self._commands = InterventionTable(rules=bool(reader.spec.rules))
        self._problems, self._activity = EventTable(problems=True), EventTable()
        super().__init__(reader, Vertical(self._commands, self._problems), self._activity)

    async def show(self, snapshot: RunSnapshot) -> None:
        self._problems.set_newest_first(snapshot.problems)
        self._activity.set_newest_first(snapshot.events)
        interventions = await asyncio.to_thread(self.reader.interventions)
        self._commands.set_newest_first(interventions[::-1])
