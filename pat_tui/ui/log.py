"""The record: every intervention, what has gone wrong, and what has happened lately."""

import asyncio
import time

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from pat_tui.domain.text import one_line
from pat_tui.store.queries.accounts import Intervention
from pat_tui.store.reader import Reader
from pat_tui.ui.run.events import Events
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.run.view import View
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.reading import Reading
from pat_tui.ui.widgets.table import Column, Table


def _when(entry: Intervention, _: int) -> Content:
    return cells.quiet(time.strftime("%b %d %H:%M:%S", time.localtime(entry.at)))


def _command(entry: Intervention, _: int) -> Content:
    text = Content(one_line(str(entry.command), 300))
    return text.stylize("bold $accent", 0, len(entry.command.action))


class Interventions(Table[Intervention]):
    def __init__(self) -> None:
        columns = [Column("time", 15, _when), Column("command", 8, _command, grows=True)]
        super().__init__(columns, lambda entry: entry.command.key, "Nobody has steered this run.")
        self.label("Interventions")


class Log(View):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Log > Vertical { height: 2fr; }
    .-wide Log {
        layout: horizontal;
        & > Vertical { height: 1fr; }
    }
    """

    def __init__(self, reader: Reader) -> None:
        super().__init__(id="log")
        self._reader = reader
        self._interventions = Interventions()
        self._problems = Events("Errors and incidents", "Nothing has gone wrong.")
        self._activity = Events("Activity", "Nothing has happened yet.")

    def compose(self) -> ComposeResult:
        yield Vertical(self._interventions, self._problems)
        yield self._activity

    def enter(self, team: str, agent: str | None) -> None:
        self.screen.set_focus(self._interventions)

    async def show(self, snapshot: Snapshot) -> None:
        self._problems.set_newest_first(snapshot.problems)
        self._activity.set_newest_first(snapshot.events)
        interventions = await asyncio.to_thread(self._reader.interventions)
        self._interventions.set_newest_first(interventions[::-1])

    def on_table_chosen(self, event: Table.Chosen) -> None:
        """A narrow pane cuts a row short."""
        if row := event.table.selected:
            text = str(row.command) if isinstance(row, Intervention) else row.in_full
            self.app.push_screen(Reading("The whole row", text))
