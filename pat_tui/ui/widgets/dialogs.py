"""Modal screens: a question, a choice of row, a form, and a long text."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, Input, Static, TextArea

from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import plain
from pat_tui.ui.widgets.page import Document
from pat_tui.ui.widgets.paragraphs import Paragraph
from pat_tui.ui.widgets.table import Table

T = TypeVar("T")


class Modal(ModalScreen[T | None]):
    """A screen on top of the others. Escape closes it with the result None."""

    DEFAULT_CSS = "Modal { align: center middle; }"
    BINDINGS: ClassVar = [("escape", "dismiss")]

    def dismiss(self, result: T | None = None) -> AwaitComplete:
        """Textual pops whichever screen is on top, so a repeated key would close the next too."""
        return super().dismiss(result) if self.app.screen is self else AwaitComplete()


class TextViewer(Modal[None]):
    DEFAULT_CSS = """
    TextViewer {
        background: $background;
        & > Document { width: 78; max-width: 100%; height: 38; max-height: 100%; }
    }
    """
    BINDINGS: ClassVar = [("enter,q,question_mark", "dismiss")]

    def __init__(self, title: str, paragraphs: Sequence[Paragraph]) -> None:
        super().__init__()
        self._document = Document(title, "esc to close")
        self._document.open(paragraphs)

    def compose(self) -> ComposeResult:
        yield self._document


class Dialog(Modal[T]):
    """A title, a detail, any input `fields`, and `buttons`, which maps names to labels."""

    DEFAULT_CSS = """
    Dialog {
        background: $background 60%;

        & > VerticalGroup {
            width: 72;
            max-width: 100%;
            max-height: 100%;
            padding: 1 2;
            background: $background;
            border: round $primary;
            border-title-style: bold;
            border-subtitle-color: $quiet;
        }
        #buttons { margin-top: 1; align-horizontal: right; }
        Button { margin-left: 2; padding: 0 1; min-width: 0; background: $panel; }
        Input, TextArea, Table { margin-top: 1; }
        TextArea { height: 40vh; }
        Table { height: auto; max-height: 50vh; }
        #error { color: $error; text-style: bold; }
    }
    """

    def __init__(self, title: str, detail: str, buttons: dict[str, str], *fields: Widget) -> None:
        super().__init__()
        row = [Button(Content(label), id=name, compact=True) for name, label in buttons.items()]
        text = Static(Content(plain(detail)))
        self._frame = VerticalGroup(text, *fields, HorizontalGroup(*row, id="buttons"))
        self._frame.border_title, self._frame.border_subtitle = Content(title), "esc to cancel"

    def compose(self) -> ComposeResult:
        yield self._frame

    def action_accept(self, button: str = "ok") -> None:
        """Closes the dialog with its result."""
        raise NotImplementedError

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "cancel":
            self.dismiss()
        else:
            self.action_accept(str(event.button.id))


class Question(Dialog[str]):
    """Returns a key of `choices`. Enter takes the first, so that one should be harmless."""

    DEFAULT_CSS = "Question > VerticalGroup { border: round $warning; }"
    BINDINGS: ClassVar = [
        ("right,down,j", "app.focus_next"),
        ("left,up,k", "app.focus_previous"),
    ]

    def __init__(self, title: str, detail: str, choices: dict[str, str]) -> None:
        super().__init__(title, detail, {key: f"{text} ({key})" for key, text in choices.items()})
        self._choices = choices

    def action_accept(self, button: str = "ok") -> None:
        self.dismiss(button)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._choices:
            event.stop()
            self.dismiss(event.key)


class Picker(Dialog[T]):
    """Returns one row of the table."""

    def __init__(self, title: str, detail: str, table: Table[T]) -> None:
        super().__init__(title, detail, {"cancel": "Cancel", "ok": "Choose (enter)"}, table)
        self._table = table

    def on_table_chosen(self) -> None:
        self.action_accept()

    def action_accept(self, button: str = "ok") -> None:
        self.dismiss(self._table.selected)


class Form(Dialog[T]):
    """Asks for a line and, if there is a `body`, a longer text. The two are their placeholders.

    `parse` turns both into the result. If it raises BadInput, the form says why and stays open.
    """

    BINDINGS: ClassVar = [("ctrl+s", "accept")]

    def __init__(
        self, title: str, detail: str, parse: Callable[[str, str], T], line: str, body: str = ""
    ) -> None:
        self._parse = parse
        self._line = Input(placeholder=line)
        self._body = TextArea(placeholder=body)
        self._body.display = bool(body)
        self._error = Static(id="error")
        buttons = {"cancel": "Cancel", "ok": "Send (ctrl+s)" if body else "Go on (enter)"}
        super().__init__(title, detail, buttons, self._line, self._body, self._error)

    def on_input_submitted(self) -> None:
        if self._body.display:
            self._body.focus()
        else:
            self.action_accept()

    def action_accept(self, button: str = "ok") -> None:
        try:
            self.dismiss(self._parse(self._line.value, self._body.text))
        except BadInput as error:
            self._error.update(Content(f"✗ {error.cause}"))
