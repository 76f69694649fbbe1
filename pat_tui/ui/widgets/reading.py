"""A screen with one long text."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from pat_tui.ui.widgets.dialogs import Modal
from pat_tui.ui.widgets.page import Document, Paragraph
from pat_tui.ui.widgets.prose import verbatim


class Reading(Modal[None]):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Reading {
        align: center middle;
        background: $background;

        & > Document { width: 78; max-width: 100%; height: 38; max-height: 100%; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,q,question_mark", "dismiss")]

    def __init__(self, title: str, text: str | Sequence[Paragraph]) -> None:
        super().__init__()
        self._title = title
        self._paragraphs = verbatim(text) if isinstance(text, str) else text

    def compose(self) -> ComposeResult:
        yield Document()

    def on_mount(self) -> None:
        page = self.query_one(Document)
        page.label(self._title, "esc to close")
        page.open(self._paragraphs)
