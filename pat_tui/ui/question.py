"""Asking before something that matters."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Static


class Question(ModalScreen[str | None]):
    """`choices` maps keys to labels. The answer is the chosen key, or None if cancelled.

    Enter takes the first choice, so that one should be harmless.
    """

    DEFAULT_CSS = """
    Question {
        align: center middle;

        & > VerticalGroup {
            width: 64;
            max-width: 100%;
            padding: 1 2;
            background: $background;
            border: round $warning;
            border-title-style: bold;
            border-subtitle-color: $quiet;
        }
        HorizontalGroup { margin-top: 1; align-horizontal: right; }
        Button { margin-left: 2; padding: 0 1; background: $panel; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss"),
        Binding("right,down,j", "app.focus_next"),
        Binding("left,up,k", "app.focus_previous"),
    ]

    def __init__(self, question: str, detail: str, choices: dict[str, str]) -> None:
        super().__init__()
        self._question = question
        self._detail = detail
        self._choices = choices

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title = Content(self._question)
            box.border_subtitle = "esc to cancel"
            yield Static(self._detail, markup=False)
            with HorizontalGroup():
                for key, label in self._choices.items():
                    yield Button(Content(f"{label} ({key})"), name=key, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.name)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices:
            event.stop()
            self.dismiss(event.key)
