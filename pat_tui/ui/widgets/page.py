"""Panes of text that is laid out for their width."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from textual.content import Content
from textual.geometry import Size

from pat_tui.ui.widgets.painting import Line, piece
from pat_tui.ui.widgets.pane import Pane

_BLANK = Content()


class Page(Pane):
    """A subclass says what to `draw`, and calls `redraw` when that may have changed."""

    DEFAULT_CSS = "Page { padding-left: 1; }"

    _lines: Sequence[Content] = ()

    def draw(self, width: int) -> Sequence[Content]:
        raise NotImplementedError

    def redraw(self) -> None:
        if not self.room.width:
            return
        before, self._lines = self._lines, self.draw(self.room.width - 1)  # less the scroll bar
        self.virtual_size = Size(0, len(self._lines))
        top = self.scroll_offset.y
        in_view = slice(top, top + self.room.height)
        pairs = zip_longest(before[in_view], self._lines[in_view], fillvalue=_BLANK)
        for index, (old, new) in enumerate(pairs, top):
            if not old.is_same(new):
                self.refresh_line(index)

    def on_resize(self) -> None:
        self.redraw()

    def lines(self, rows: range) -> Iterator[Line]:
        top, width = self.scroll_offset.y, self.room.width
        for index in range(top + rows.start, top + rows.stop):
            yield Line((piece(self._lines[index], width),) if index < len(self._lines) else ())


@dataclass(frozen=True)
class Paragraph:
    """One line of text, however long. Each row that it wraps to starts with the `gutter`."""

    text: Content = _BLANK
    gutter: Content = _BLANK

    def wrap(self, width: int) -> list[Content]:
        room = max(2, width - self.gutter.cell_length)
        rows = [self.text] if self.text.cell_length <= room else self.text.wrap(room)
        return [self.gutter + row for row in rows] if self.gutter else rows


class Document(Page):
    _paragraphs: Sequence[Paragraph] = ()
    _wrapped: tuple[int, Sequence[Content]] | None = None

    def open(self, paragraphs: Sequence[Paragraph]) -> None:
        self._paragraphs, self._wrapped = paragraphs, None
        self.scroll_to(y=0, animate=False)
        self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        if self._wrapped is None or self._wrapped[0] != width:
            rows = [row for paragraph in self._paragraphs for row in paragraph.wrap(width)]
            self._wrapped = (width, rows)
        return self._wrapped[1]
