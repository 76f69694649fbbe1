"""Driving the console, and reading what it has drawn."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from textual import events
from textual.color import TRANSPARENT
from textual.command import CommandList
from textual.pilot import Pilot
from textual.renderables.background_screen import BackgroundScreen
from textual.strip import Strip
from textual.widget import Widget

from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import Folder
from pat_tui.ui.app import Console

SMALL, MEDIUM, LARGE = (80, 24), (140, 36), (200, 60)

_TIMEOUT = 60.0  # only a failing test waits this long

Pane = type[Widget] | str | None  # a class, a CSS selector, or the whole screen


class Watcher:
    def __init__(self, app: Console, pilot: Pilot[None]) -> None:
        self.app = app
        self.pilot = pilot
        self.press = pilot.press

    def lines(self, pane: Pane = None) -> list[str]:
        """What is on the screen, or on one pane's part of it."""
        return [line for _, _, line in self._rows(pane)]

    def text(self, pane: Pane = None) -> str:
        """With each stretch of white space as one space."""
        return " ".join(" ".join(self.lines(pane)).split())

    def cursor(self, pane: Pane) -> str:
        return next((" ".join(line.split()) for line in self.lines(pane) if "│▌" in line), "")

    async def paste(self, text: str) -> None:
        self.app.post_message(events.Paste(text))
        await self.sees(text.splitlines()[-1])

    async def click(self, text: str, pane: Pane = None, *, times: int = 1) -> None:
        """On the last place where the text is drawn."""
        await self.sees(text, pane)
        await self.pilot.pause()
        x, y, line = [row for row in self._rows(pane) if text in row[2]][-1]
        await self.pilot.click(offset=(x + line.rindex(text), y), times=times)

    async def choose(self, entry: str) -> None:
        """From the command palette."""
        await self.press("ctrl+p")
        await self.paste(entry.lower())
        await self.until(lambda: self.text(CommandList).strip("│╰─╯ ").startswith(entry))
        await self.press("enter")

    async def sees(self, text: str, pane: Pane = None) -> None:
        await self.until(lambda: text in self.text(pane))

    async def is_on(self, text: str, pane: Pane) -> None:
        await self.until(lambda: text in self.cursor(pane))

    async def until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while not condition():
            assert time.monotonic() < deadline, "\n".join(["Gave up on:", *self.lines()])
            await asyncio.sleep(0.02)

    async def has_quit(self) -> None:
        await self.until(lambda: self.app.return_code == 0)

    def _rows(self, pane: Pane) -> list[tuple[int, int, str]]:
        screen = self.app.screen
        options = self.app.console.options.update_dimensions(*screen.size)
        lines = self.app.console.render_lines(BackgroundScreen(screen, TRANSPARENT), options)
        strips = [Strip(line) for line in lines]
        areas = [widget.region for widget in screen.query(pane)] if pane else [screen.region]
        return [
            (area.x, y, strip.crop(area.x, area.right).text)
            for area in areas
            for y, strip in enumerate(strips[area.y : area.bottom], area.y)
        ]


@asynccontextmanager
async def watching(run: Folder | None, size: tuple[int, int] = MEDIUM) -> AsyncIterator[Watcher]:
    app = Console(run and ExperimentFolder(run.path))
    async with app.run_test(size=size, notifications=True) as pilot:
        watcher = Watcher(app, pilot)
        await watcher.sees("Quit")
        yield watcher
