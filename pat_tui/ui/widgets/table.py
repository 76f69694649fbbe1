"""A table for rows that change and change places.

Textual's DataTable measures every cell and holds its cursor by position. This one formats only
the rows in view, repaints only those that differ, and holds its cursor by key.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message

from pat_tui.ui.widgets.cells import quiet
from pat_tui.ui.widgets.painting import Line, piece
from pat_tui.ui.widgets.pane import Pane

Row = TypeVar("Row")

_ROOMY = 84  # a table this wide has wider gaps
_CURSOR, _MARGIN = piece(Content.styled("▌", "$primary"), 1), piece("", 1)


@dataclass(frozen=True)
class Column(Generic[Row]):
    """`cell` is given a row and a width. A column is left out of a table narrower than `needs`."""

    title: str
    width: int
    cell: Callable[[Row, int], Content | str]
    right: bool = False
    grows: bool = False
    needs: int = 0


@dataclass
class _TableMessage(Message):
    table: "Table[Any]"

    @property
    def control(self) -> "Table[Any]":
        return self.table


class Table(Pane, Generic[Row]):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}

    DEFAULT_CSS = """
    Table {
        & > .table--cursor { background: $surface; }
        &:focus > .table--cursor { background: $primary 22%; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "choose", show=False)]

    class Moved(_TableMessage):
        """The user has put the cursor on another row."""

    class Chosen(_TableMessage):
        """The user has pressed enter on a row, or double-clicked it."""

    def __init__(
        self, columns: Sequence[Column[Row]], key: Callable[[Row], Hashable], empty: str = ""
    ) -> None:
        super().__init__()
        self.columns = columns
        self.empty = empty
        self.rows: Sequence[Row] = ()
        self.cursor = 0
        self.held: Hashable = None  # the key that the cursor is on, or goes to with the next rows
        self._key = key

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    @property
    def page(self) -> int:
        """How many rows are in view."""
        return max(1, self.room.height - 1)

    def select(self, key: Hashable) -> None:
        self.held = key
        if (place := self._find(self.rows)) is not None:
            self._put_cursor(place)

    def set_rows(self, rows: Sequence[Row]) -> None:
        """The cursor goes where its row went, or to the top if that is gone."""
        before, cursor, top = self.rows, self.cursor, self.scroll_offset.y
        self.rows, self.cursor = rows, self._find(rows) or 0
        if rows:
            self.held = self._key(rows[self.cursor])
        self.virtual_size = Size(0, len(rows) + 1)
        if bool(rows) != bool(before):
            self.refresh()
        in_view = slice(top, top + self.page)
        for index, (old, new) in enumerate(zip_longest(before[in_view], rows[in_view]), top):
            if old != new or (index == cursor) != (index == self.cursor):
                self.refresh_line(index + 1)
        # Someone who has wheeled away from the cursor is not pulled back to it.
        if self.cursor != cursor and (top <= cursor < top + self.page or not before):
            self._reveal_cursor()

    def set_newest_first(self, rows: Sequence[Row]) -> None:
        """A cursor that is at the top stays there, as new rows arrive."""
        if self.cursor == 0:
            self.held = None
        self.set_rows(rows)

    def move_to(self, index: int) -> None:
        if self.rows:
            self._put_cursor(clamp(index, 0, len(self.rows) - 1))
            self.post_message(self.Moved(self))

    def width_of(self, column: Column[Row]) -> int:
        return dict(self._layout())[column]

    def lines(self, rows: range) -> Iterator[Line]:
        top, width = self.scroll_offset.y - 1, self.room.width
        layout, gap = self._layout(), piece("", self._gap)
        for y in rows:
            if not self.rows:
                yield Line((piece(quiet(f" {self.empty}"), width),) if y == 0 else ())
            elif top + y >= len(self.rows):
                yield Line(())
            else:
                row, here = self.rows[top + y], y > 0 and top + y == self.cursor
                pieces = [_CURSOR if here else _MARGIN]
                for column, room in layout:
                    cell = column.cell(row, room) if y else quiet(column.title)
                    pieces += piece(cell, room, column.right), gap
                yield Line(tuple(pieces), self.get_visual_style("table--cursor") if here else None)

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
        self.move_to(self.cursor + self.page)

    def action_page_up(self) -> None:
        self.move_to(self.cursor - self.page)

    def action_scroll_home(self) -> None:
        self.move_to(0)

    def action_scroll_end(self) -> None:
        self.move_to(len(self.rows) - 1)

    @property
    def _gap(self) -> int:
        return 2 if self.room.width >= _ROOMY else 1

    def _find(self, rows: Sequence[Row]) -> int | None:
        if self.cursor < len(rows) and self._key(rows[self.cursor]) == self.held:
            return self.cursor
        return next((i for i, row in enumerate(rows) if self._key(row) == self.held), None)

    def _put_cursor(self, index: int) -> None:
        self.refresh_line(self.cursor + 1)
        self.cursor, self.held = index, self._key(self.rows[index])
        self.refresh_line(index + 1)
        self._reveal_cursor()

    def _reveal_cursor(self) -> None:
        if self.room.height:
            top = clamp(self.scroll_offset.y, self.cursor - self.page + 1, self.cursor)
            self.scroll_to(y=top, animate=False, force=True)

    def _layout(self) -> list[tuple[Column[Row], int]]:
        width = self.room.width
        columns = [column for column in self.columns if column.needs <= width]
        taken = sum(column.width for column in columns) + self._gap * (len(columns) - 1)
        spare = max(0, width - taken - 2)  # less the cursor's mark and the scroll bar
        share = spare // max(1, sum(column.grows for column in columns))
        return [(column, column.width + (share if column.grows else 0)) for column in columns]
