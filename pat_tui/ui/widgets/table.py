"""A table for many rows that keep changing and being reordered.

Textual's DataTable measures every cell and tracks its cursor by position. This one formats only
the rows in view, repaints only those that differ, and tracks its cursor by key.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message

from pat_tui.ui.widgets.painting import PaneLine, piece
from pat_tui.ui.widgets.pane import Pane
from pat_tui.ui.widgets.styled import quiet

Row = TypeVar("Row")

_WIDE = 84  # from this width, columns are two spaces apart
_CURSOR, _MARGIN = piece(Content.styled("▌", "$primary"), 1), piece("", 1)


@dataclass(frozen=True)
class Column(Generic[Row]):
    """`cell` formats a row's value for the width that the column has been given."""

    title: str
    width: int
    cell: Callable[[Row, int], Content | str]
    right: bool = False  # aligned to the right
    grows: bool = False  # takes a share of the table's spare width
    needs: int = 0  # a table narrower than this leaves the column out


class Table(Pane, Generic[Row]):
    """`key` identifies a row across updates. `empty` is shown while there are no rows."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}
    DEFAULT_CSS = """
    Table > .table--cursor { background: $surface; }
    Table:focus > .table--cursor { background: $primary 22%; }
    """
    BINDINGS: ClassVar = [("enter", "choose")]

    @dataclass
    class Moved(Message):
        """The user has put the cursor on another row."""

        table: Pane

    @dataclass
    class Chosen(Message):
        """The user has pressed enter on a row, or double-clicked it."""

        table: Pane

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        title: str = "",
        subtitle: str = "",
        *,
        empty: str = "",
        id: str | None = None,
    ) -> None:
        super().__init__(title, subtitle, id=id)
        self.columns = columns
        self.empty = empty
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.cursor_key: Hashable = None  # of the selected row, or of one to select when it comes
        self._key = key

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def page_size(self) -> int:
        return max(1, self.inner_size.height - 1)

    def select(self, key: Hashable) -> None:
        self.cursor_key = key
        if (index := self._find(self.rows)) is not None:
            self._put_cursor(index)

    def set_rows(self, rows: Sequence[Row]) -> None:
        """The cursor follows its row, or goes to the top if that row is gone."""
        before, cursor, top = self.rows, self.cursor, self.scroll_offset.y
        self.rows, self.cursor = rows, self._find(rows) or 0
        if rows:
            self.cursor_key = self._key(rows[self.cursor])
        self.virtual_size = Size(0, len(rows) + 1)
        if bool(rows) != bool(before):
            self.refresh()
        visible = slice(top, top + self.page_size)
        for index, (old, new) in enumerate(zip_longest(before[visible], rows[visible]), top):
            if old != new or (index == cursor) != (index == self.cursor):
                self.refresh_row(index)
        # A user who has scrolled away from the cursor with the mouse is not pulled back to it.
        if self.cursor != cursor and (top <= cursor < top + self.page_size or not before):
            self._reveal_cursor()

    def set_newest_first(self, rows: Sequence[Row]) -> None:
        """Like `set_rows`, but a cursor on the first row stays there as new rows arrive."""
        if self.cursor == 0:
            self.cursor_key = None
        self.set_rows(rows)

    def move_to(self, index: int) -> None:
        if self.rows:
            self._put_cursor(clamp(index, 0, len(self.rows) - 1))
            self.post_message(self.Moved(self))

    def refresh_row(self, index: int) -> None:
        self.refresh_line(index + 1)  # line 0 has the column titles

    def width_of(self, column: Column[Row]) -> int:
        return dict(self._column_widths())[column]

    def lines(self, rows: range) -> Iterator[PaneLine]:
        top, width = self.scroll_offset.y - 1, self.inner_size.width
        layout, gap = self._column_widths(), piece("", self._gap)
        for y in rows:
            if not self.rows:
                yield PaneLine((piece(quiet(f" {self.empty}"), width),) if y == 0 else ())
            elif top + y >= len(self.rows):
                yield PaneLine()
            else:
                row, selected = self.rows[top + y], y > 0 and top + y == self.cursor
                pieces = [_CURSOR if selected else _MARGIN]
                for column, size in layout:
                    cell = column.cell(row, size) if y else quiet(column.title)
                    pieces += piece(cell, size, column.right), gap
                style = self.get_visual_style("table--cursor") if selected else None
                yield PaneLine(tuple(pieces), style)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.refresh()

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y == 0:
            return
        index = self.scroll_offset.y + offset.y - 1
        if index == self.cursor and event.chain > 1:
            self.action_choose()
        elif index < len(self.rows):
            self.move_to(index)

    def action_choose(self) -> None:
        if self.rows:
            self.post_message(self.Chosen(self))

    def action_scroll_down(self) -> None:
        self.move_to(self.cursor + 1)

    def action_scroll_up(self) -> None:
        self.move_to(self.cursor - 1)

    def action_page_down(self) -> None:
        self.move_to(self.cursor + self.page_size)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self.page_size)

    def action_scroll_home(self) -> None:
        self.move_to(0)

    def action_scroll_end(self) -> None:
        self.move_to(len(self.rows) - 1)

    @property
    def _gap(self) -> int:
        return 2 if self.inner_size.width >= _WIDE else 1

    def _find(self, rows: Sequence[Row]) -> int | None:
        if self.cursor < len(rows) and self._key(rows[self.cursor]) == self.cursor_key:
            return self.cursor
        return next((i for i, row in enumerate(rows) if self._key(row) == self.cursor_key), None)

    def _put_cursor(self, index: int) -> None:
        self.refresh_row(self.cursor)
        self.cursor, self.cursor_key = index, self._key(self.rows[index])
        self.refresh_row(index)
        self._reveal_cursor()

    def _reveal_cursor(self) -> None:
        if self.inner_size.height:
            top = clamp(self.scroll_offset.y, self.cursor - self.page_size + 1, self.cursor)
            self.scroll_to(y=top, animate=False, force=True)

    def _column_widths(self) -> list[tuple[Column[Row], int]]:
        width = self.inner_size.width
        columns = [column for column in self.columns if column.needs <= width]
        taken = sum(column.width for column in columns) + self._gap * (len(columns) - 1)
        spare = max(0, width - taken - 2)  # less the cursor's mark and the scroll bar
        share = spare // max(1, sum(column.grows for column in columns))
        return [(column, column.width + (share if column.grows else 0)) for column in columns]
