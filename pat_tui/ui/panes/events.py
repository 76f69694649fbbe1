"""A table of a run's events, newest first."""

from textual.content import Content

from pat_tui.store.queries.activity import Event, EventKind
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.dialogs import TextViewer
from pat_tui.ui.widgets.paragraphs import verbatim
from pat_tui.ui.widgets.table import Column, Table

_STYLES: dict[EventKind, str] = {
    "valid": "$success",
    "invalid": "$warning",
    "error": "bold $error",
    "post": "",
    "checkout": "$accent",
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
    Column("time", styled.CLOCK_WIDTH, lambda event, _: styled.clock(event.at)),
    Column("event", 8, _sentence, grows=True),
]


class EventTable(Table[Event]):
    def __init__(self, *, problems: bool = False) -> None:
        title = "Errors and incidents" if problems else "Activity"
        empty = "Nothing has gone wrong." if problems else "Nothing has happened yet."
        super().__init__(_COLUMNS, lambda event: event, title, empty=empty)

    def action_choose(self) -> None:
        if event := self.selected:
            self.app.push_screen(row_viewer(event.in_full))


def row_viewer(text: str) -> TextViewer:
    """A screen with the full text of a row, which a narrow pane cuts short."""
    return TextViewer("The whole row", verbatim(text))
