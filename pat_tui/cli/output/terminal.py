"""Printing to the user, and asking them questions."""

import json
import sys
from collections.abc import Iterable

import click

from pat_tui.domain.text import plain


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str) -> bool:
    """With nobody to ask, the answer is no."""
    return is_interactive() and click.confirm(question, err=True)


def show(text: str = "") -> None:
    """Prints without control characters, since the text may be an agent's."""
    print(plain(text), flush=True)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def show_table(rows: Iterable[Iterable[object]]) -> None:
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        show("  ".join(map(str.ljust, row, widths)).rstrip())
