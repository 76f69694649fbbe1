"""Telling the user about set-up work, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def step(title: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done: a bar in a terminal, else a line per tenth."""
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

    say(title)
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        if (tenths := int(share * 10)) > shown:
            shown = tenths
            say(f"  {tenths * 10}%")

    yield show
