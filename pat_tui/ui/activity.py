"""What has happened lately, newest first."""

import time
from collections.abc import Sequence

from textual.content import Content

from pat_tui.store.activity import Event, EventKind
from pat_tui.ui import cells
from pat_tui.ui.table import Column, Table

KEPT_EVENTS = 500

_STYLES: dict[EventKind, str] = {
    "valid": "$success",
    "invalid": "$warning",
    "error": "bold $error",
    "post": "",
    "finished": "$primary",
    "stopped": "$quiet",
    "lost": "bold $error",
}


def _time(event: Event, _: int) -> Content:
    return cells.quiet(time.strftime("%H:%M:%S", time.localtime(event.at)))


def _sentence(event: Event, _: int) -> Content:
    who = len(f"{event.team} {event.agent}")
    return Content(str(event)).stylize("$secondary", 0, who).stylize(_STYLES[event.kind], who)


_COLUMNS: list[Column[Event]] = [
    Column("time", 8, _time, needs=50),
    Column("event", 8, _sentence, grows=True),
]


class Activity(Table[Event]):
    BORDER_TITLE = "Activity"

    def __init__(self) -> None:
        super().__init__(_COLUMNS, key=lambda event: event, empty="Nothing has happened yet.")

    def add(self, events: Sequence[Event]) -> None:
        if events:
            self.set_rows([*reversed(events), *self.rows][:KEPT_EVENTS], hold_top=True)
