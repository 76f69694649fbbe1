"""Driving the console, and reading what it has drawn."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from textual.pilot import Pilot
from textual.widget import Widget

from pat_tui.store.reader import Reader
from pat_tui.ui.app import Console
from pat_tui.ui.leaderboard import Leaderboard
from tests.support.stored_run import StoredRun

SMALL, MEDIUM, LARGE = (80, 24), (140, 36), (200, 60)

_PATIENCE = 60.0  # only a failing test waits this long


class Watcher:
    def __init__(self, app: Console, pilot: Pilot[None]) -> None:
        self.app = app
        self.pilot = pilot
        self.press = pilot.press

    def lines(self, pane: type[Widget] | None = None) -> list[str]:
        """What is on the screen, or on one pane's part of it."""
        screen = self.app.screen
        area = screen.query_one(pane).region if pane else screen.region
        strips = screen._compositor.render_strips()[area.y : area.bottom]
        return [strip.crop(area.x, area.right).text for strip in strips]

    def text(self, pane: type[Widget] | None = None) -> str:
        """With each stretch of white space as one space."""
        return " ".join(" ".join(self.lines(pane)).split())

    def cursor(self, pane: type[Widget]) -> str:
        return next((" ".join(line.split()) for line in self.lines(pane) if "│▌" in line), "")

    async def sees(self, text: str, pane: type[Widget] | None = None) -> None:
        await self.until(lambda: text in self.text(pane))

    async def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            assert time.monotonic() < deadline, "\n".join(["Gave up on:", *self.lines()])
            await asyncio.sleep(0.02)

    async def has_quit(self) -> None:
        await self.until(lambda: self.app.return_code == 0)


@asynccontextmanager
async def watching(run: StoredRun, size: tuple[int, int] = MEDIUM) -> AsyncIterator[Watcher]:
    with Reader(run.folder) as reader:
        app = Console(reader)
        async with app.run_test(size=size, notifications=True) as pilot:
            watcher = Watcher(app, pilot)
            await watcher.sees("budget", Leaderboard)
            yield watcher
