"""Asking the operator: yes or no, which row, or for some words."""

from collections.abc import Callable
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.await_complete import AwaitComplete
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static, TextArea

from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import plain
from pat_tui.ui.widgets.table import Table

Answer = TypeVar("Answer")


class Modal(ModalScreen[Answer]):
    def dismiss(self, result: Answer | None = None) -> AwaitComplete:
        """Textual pops whichever screen is on top, so a doubled key would take the one beneath."""
        return super().dismiss(result) if self.app.screen is self else AwaitComplete()


class Dialog(Modal[Answer | None], Generic[Answer]):
    """The answer is None if it is cancelled. `buttons` maps names to labels."""

    SCOPED_CSS = False

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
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
        #refusal { color: $error; text-style: bold; }
    }
    Question > VerticalGroup { border: round $warning; }
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: str, detail: str, buttons: dict[str, str]) -> None:
        super().__init__()
        self._title = title
        self._detail = detail
        self._buttons = buttons

    def fields(self) -> ComposeResult:
        yield from ()

    def press(self, name: str) -> None:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title = Content(self._title)
            box.border_subtitle = "esc to cancel"
            yield Static(Content(plain(self._detail)))
            yield from self.fields()
            with HorizontalGroup(id="buttons"):
                for name, label in self._buttons.items():
                    yield Button(Content(label), id=name, compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "cancel":
            self.dismiss()
        else:
            self.press(str(event.button.id))


class Question(Dialog[str]):
    """`choices` maps keys to labels. Enter takes the first, so that one should be harmless."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,down,j", "app.focus_next"),
        Binding("left,up,k", "app.focus_previous"),
    ]

    def __init__(self, title: str, detail: str, choices: dict[str, str]) -> None:
        super().__init__(title, detail, {key: f"{text} ({key})" for key, text in choices.items()})

    def press(self, name: str) -> None:
        self.dismiss(name)

    def on_key(self, event: events.Key) -> None:
        if event.key in self._buttons:
            event.stop()
            self.press(event.key)


class Picker(Dialog[Answer]):
    def __init__(self, title: str, detail: str, table: Table[Answer], rows: list[Answer]) -> None:
        super().__init__(title, detail, {"cancel": "Cancel", "ok": "Choose (enter)"})
        self._table = table
        self._rows = rows

    def fields(self) -> ComposeResult:
        yield self._table

    def on_mount(self) -> None:
        self._table.set_rows(self._rows)

    def on_table_chosen(self) -> None:
        self.press("ok")

    def press(self, name: str) -> None:
        self.dismiss(self._table.selected)


class Form(Dialog[Answer]):
    """A line, and if `body` names one, a longer text.

    `make` turns the two into the answer. If it raises BadInput, the form says why and stays open.
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "send")]

    def __init__(
        self, title: str, detail: str, make: Callable[[str, str], Answer], line: str, body: str = ""
    ) -> None:
        send = "Send (ctrl+s)" if body else "Go on (enter)"
        super().__init__(title, detail, {"cancel": "Cancel", "ok": send})
        self._make = make
        self._line = Input(placeholder=line)
        self._body = TextArea(placeholder=body)
        self._body.display = bool(body)
        self._refusal = Static(id="refusal")

    def fields(self) -> ComposeResult:
        yield from (self._line, self._body, self._refusal)

    def on_input_submitted(self) -> None:
        if self._body.display:
            self._body.focus()
        else:
            self.action_send()

    def press(self, name: str) -> None:
        self.action_send()

    def action_send(self) -> None:
        try:
            self.dismiss(self._make(self._line.value, self._body.text))
        except BadInput as error:
            self._refusal.update(Content(f"✗ {error.cause}"))
