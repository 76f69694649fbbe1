"""The screen that lists the user's runs and sweeps, newest first."""

import asyncio

from textual import work
from textual.app import ComposeResult
from textual.screen import Screen

from pat_tui.domain.units import format_duration
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import all_folders
from pat_tui.store.queries.summaries import RunSummary, summarize
from pat_tui.ui.experiment_screen import OpenExperiment
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.header import title_row
from pat_tui.ui.widgets.key_bar import KeyBar
from pat_tui.ui.widgets.table import Column, Table

_POLL_SECONDS = 2.0

_COLUMNS: list[Column[RunSummary]] = [
    Column("run", 30, lambda row, _: styled.bold(styled.excerpt(row.run.path.name, 100))),
    Column("state", 13, lambda row, _: styled.state(row.state or "unreadable")),
    Column("best", 9, lambda row, width: styled.score(row.best, width)),
    Column("budget", 14, lambda row, width: styled.meter(row.budget_used, width), needs=110),
    Column("time", 6, lambda row, _: format_duration(int(row.seconds)), right=True),
    Column("", 8, lambda row, _: styled.quiet(styled.excerpt(row.about)), grows=True),
]


class RunListScreen(Screen[None]):
    def __init__(self) -> None:
        super().__init__()
        self._table = Table(_COLUMNS, lambda row: row.run, "Runs", "enter to open")

    def compose(self) -> ComposeResult:
        yield from (title_row("Choose a run"), self._table, KeyBar())

    def on_table_chosen(self) -> None:
        if row := self._table.selected:
            self.post_message(OpenExperiment(row.run))

    @work
    async def on_mount(self) -> None:
        while True:
            rows = await asyncio.to_thread(self._read)
            self._table.empty = "There is no run yet. Start one with `pat demo` or `pat run TASK`."
            self._table.set_rows(rows)
            if not rows:
                self._table.refresh()
            await asyncio.sleep(_POLL_SECONDS)

    def _read(self) -> list[RunSummary]:
        """A run that has ended is not read again unless it is resumed."""
        ended = {row.run: row for row in self._table.rows if row.state not in ("running", "paused")}
        return [
            ended[run] if run in ended and not run.has_engine() else summarize(run)
            for run in map(ExperimentFolder, all_folders())
        ]
