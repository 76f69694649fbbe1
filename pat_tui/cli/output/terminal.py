"""Asking and telling the person at the keyboard."""

import json
import sys
from collections.abc import Sequence
from typing import Literal

import click

from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import plain

Mode = Literal["console", "headless", "detach"]


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def choose_mode(*, headless: bool, detach: bool) -> Mode:
    if headless and detach:
        raise BadInput("--headless waits for the end, and --detach does not", "Choose one.")
    return "detach" if detach else "headless" if headless or not is_interactive() else "console"


def confirm(question: str) -> bool:
    """With nobody to ask, the answer is no."""
    return is_interactive() and click.confirm(question, err=True)


def show(text: str = "") -> None:
    print(plain(text), flush=True)


def show_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        show("  ".join(map(str.ljust, row, widths)).rstrip())
