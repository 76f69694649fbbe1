"""The keys, and what the columns mean."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Static

from pat_tui.ui.pane import Pane

_KEYS = {
    "↑ ↓  k j": "Move or scroll; also page up and page down",
    "home end  g G": "Go to the first or the last row",
    "tab  ← →  h l": "Go to another pane",
    "z": "Zoom the pane to the whole screen, and back",
    "t": "Switch between the dark and light themes",
    "s": "Stop the run; asks first",
    "q": "Quit; asks what to do with a live run",
}
_TERMS = {
    "budget": "The share used, in the unit nearest its end",
    "tokens": "Tokens generated",
    "cached": "Prompt tokens that the server reused",
    "subs": "Submissions",
    "score": "The author's best at the time of posting",
    "↳3": "A reply to post 3",
}


class Help(ModalScreen[None]):
    DEFAULT_CSS = """
    Help {
        align: center middle;

        & > Pane {
            width: 68;
            max-width: 100%;
            height: auto;
            max-height: 100%;
            padding: 1 2;
        }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,question_mark", "dismiss")]

    def compose(self) -> ComposeResult:
        with Pane() as pane:
            pane.border_title = "Help"
            pane.border_subtitle = "esc to close"
            yield Static(_list(_KEYS, "bold $accent") + "\n\n" + _list(_TERMS, "$secondary"))


def _list(entries: dict[str, str], style: str) -> Content:
    return Content("\n").join(
        Content.assemble((f"{name:16}", style), meaning) for name, meaning in entries.items()
    )
