"""Showing set-up work on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class TerminalProgress:
    def say(self, text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    @contextmanager
    def step(self, title: str) -> Iterator[Callable[[float], None]]:
        """A bar in a terminal, and otherwise a line for each tenth."""
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress, TimeElapsedColumn

            columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
            with Progress(*columns, console=Console(stderr=True)) as bar:
                task = bar.add_task(escape(title), total=None)
                yield lambda share: bar.update(task, total=1, completed=share)
                bar.update(task, total=1, completed=1)
            return

        self.say(title)
        shown = 0

        def show(share: float) -> None:
            nonlocal shown
            if (tenths := int(share * 10)) > shown:
                shown = tenths
                self.say(f"  {tenths * 10}%")

        yield show
