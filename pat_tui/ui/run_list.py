"""The user's runs, newest first, to choose one from."""

import asyncio
from dataclasses import dataclass

from textual import work
from textual.app import ComposeResult
from textual.content import Content
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Static

from pat_tui.domain.text import one_line, well_formed
from pat_tui.domain.units import format_duration
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import all_folders
from pat_tui.store.queries.summaries import RunSummary, summarize
from pat_tui.ui.run.header import BADGE
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.key_bar import KeyBar
from pat_tui.ui.widgets.table import Column, Table

_REFRESH_SECONDS = 2.0


def _name(row: RunSummary, _: int) -> Content:
    return Content.styled(one_line(well_formed(row.run.path.name), 100), "bold")


def _state(row: RunSummary, _: int) -> Content:
    return cells.state(row.state) if row.state else Content.styled("✗ unreadable", "bold $error")


_COLUMNS: list[Column[RunSummary]] = [
    Column("run", 30, _name),
    Column("state", 13, _state),
    Column("best", 9, lambda row, width: cells.score(row.best, width)),
    Column("budget", 14, lambda row, width: cells.meter(row.budget_used, width), needs=110),
    Column("time", 6, lambda row, _: format_duration(int(row.seconds)), right=True),
    Column("", 8, lambda row, _: cells.quiet(one_line(well_formed(row.about), 300)), grows=True),
]


class RunList(Screen[None]):
    DEFAULT_CSS = "RunList > #title { padding: 0 1; background: $surface; }"

    @dataclass
    class Chosen(Message):
        run: ExperimentFolder

    def __init__(self) -> None:
        super().__init__()
        self._table = Table(_COLUMNS, key=lambda row: row.run)
        self._table.label("Runs", "enter to open")

    def compose(self) -> ComposeResult:
        yield Static(BADGE + Content.styled(" Choose a run", "bold"), id="title")
        yield self._table
        yield KeyBar()

    def on_mount(self) -> None:
        self._follow()

    def on_table_chosen(self) -> None:
        if row := self._table.selected:
            self.post_message(self.Chosen(row.run))

    @work
    async def _follow(self) -> None:
        while True:
            rows = await asyncio.to_thread(self._read)
            self._table.empty = "There is no run yet. Start one with `pat demo` or `pat run TASK`."
            self._table.set_rows(rows)
            if not rows:
                self._table.refresh()
            await asyncio.sleep(_REFRESH_SECONDS)

    def _read(self) -> list[RunSummary]:
        """A run that has ended is read again only once it has an engine again."""
        ended = {row.run: row for row in self._table.rows if row.state not in ("running", "paused")}
        return [
            ended[run] if run in ended and not run.has_engine() else summarize(run)
            for run in map(ExperimentFolder, all_folders())
        ]
