"""A list of what has happened, newest first."""

from textual.content import Content

from pat_tui.store.queries.activity import Event, EventKind
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table

_STYLES: dict[EventKind, str] = {
    "valid": "$success",
    "invalid": "$warning",
    "error": "bold $error",
    "post": "",
    "finished": "$primary",
    "stopped": "$quiet",
    "lost": "bold $error",
    "incident": "bold $warning",
    "command": "bold $accent",
}


def _sentence(event: Event, _: int) -> Content:
    who = len(f"{event.team} {event.agent}".strip())
    return Content(str(event)).stylize("$secondary", 0, who).stylize(_STYLES[event.kind], who)


_COLUMNS: list[Column[Event]] = [
    Column("time", cells.CLOCK_WIDTH, lambda event, _: cells.clock(event.at)),
    Column("event", 8, _sentence, grows=True),
]


class Events(Table[Event]):
    def __init__(self, title: str, empty: str) -> None:
        super().__init__(_COLUMNS, key=lambda event: event, empty=empty)
        self.label(title)
