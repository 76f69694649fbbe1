"""A table for rows that change and change places.

Textual's DataTable measures every cell and holds its cursor by position. This one formats only
the rows in view, repaints only those that differ, and holds its cursor by key.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Size, clamp
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from pat_tui.ui.cells import quiet
from pat_tui.ui.pane import Pane

Row = TypeVar("Row")

_ROOMY = 70  # a table this wide has wider gaps


@dataclass(frozen=True)
class Column(Generic[Row]):
    """`cell` is given a row and a width. A column is left out of a table narrower than `needs`."""

    title: str
    width: int
    cell: Callable[[Row, int], Content | str]
    right: bool = False
    grows: bool = False
    needs: int = 0


class Table(Pane, ScrollView, Generic[Row], can_focus=True):
    COMPONENT_CLASSES: ClassVar[set[str]] = {"table--cursor"}

    DEFAULT_CSS = """
    Table {
        text-wrap: nowrap;

        & > .table--cursor { background: $surface; }
        &:focus > .table--cursor { background: $primary 22%; }
    }
    """

    class Moved(Message):
        """The user has put the cursor on another row."""

    def __init__(
        self, columns: Sequence[Column[Row]], key: Callable[[Row], Hashable], empty: str = ""
    ) -> None:
        super().__init__()
        self.rows: Sequence[Row] = ()
        self._columns = columns
        self._key = key
        self._empty = empty
        self._cursor = 0

    @property
    def selected(self) -> Row | None:
        return self.rows[self._cursor] if self.rows else None

    def set_rows(self, rows: Sequence[Row], *, hold_top: bool = False) -> None:
        """The cursor goes where its row went, unless it is on the first and `hold_top` is set."""
        before, selected, cursor = self.rows, self.selected, self._cursor
        if rows == before:
            return
        key = None if selected is None else self._key(selected)
        place = next((i for i, row in enumerate(rows) if self._key(row) == key), None)
        self.rows = rows
        self._cursor = 0 if place is None or (hold_top and cursor == 0) else place
        top, page = self.scroll_offset.y, self._page
        if len(rows) != len(before):
            self.virtual_size = Size(0, len(rows) + 1)
            self.refresh()
        in_view = zip_longest(before[top : top + page], rows[top : top + page])
        for index, (old, new) in enumerate(in_view, top):
            if old != new:
                self.refresh_line(index + 1)
        # Someone who has wheeled away from the cursor is not pulled back to it.
        if place is None or (self._cursor != cursor and top <= cursor < top + page):
            self._reveal_cursor()

    def render_line(self, y: int) -> Strip:
        index, style = self.scroll_offset.y + y - 1, self.visual_style
        if not self.rows:
            line = quiet(f" {self._empty}" if y == 0 else "")
        elif y == 0:
            line = self._line(" ", (quiet(column.title) for column, _ in self._layout()))
        elif index < len(self.rows):
            cells = (column.cell(self.rows[index], width) for column, width in self._layout())
            line = self._line("▌" if index == self._cursor else " ", cells)
            if index == self._cursor:
                style = self.get_visual_style("table--cursor")
        else:
            line = Content()
        width = self.scrollable_content_region.width
        strips = Visual.to_strips(self, line, width, 1, style, apply_selection=False, pad=True)
        return strips[0] if strips else Strip.blank(width, style.rich_style)

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y > 0:
            self._move_to(self.scroll_offset.y + offset.y - 1)

    def action_scroll_down(self) -> None:
        self._move_to(self._cursor + 1)

    def action_scroll_up(self) -> None:
        self._move_to(self._cursor - 1)

    def action_page_down(self) -> None:
        self._move_to(self._cursor + self._page)

    def action_page_up(self) -> None:
        self._move_to(self._cursor - self._page)

    def action_scroll_home(self) -> None:
        self._move_to(0)

    def action_scroll_end(self) -> None:
        self._move_to(len(self.rows) - 1)

    @property
    def _page(self) -> int:
        return max(1, self.size.height - 1)

    @property
    def _gap(self) -> int:
        return 2 if self.size.width >= _ROOMY else 1

    def _move_to(self, index: int) -> None:
        self._cursor = clamp(index, 0, max(0, len(self.rows) - 1))
        self._reveal_cursor()
        self.post_message(self.Moved())

    def _reveal_cursor(self) -> None:
        top = clamp(self.scroll_offset.y, self._cursor - self._page + 1, self._cursor)
        self.scroll_to(y=top, animate=False, force=True)
        self.refresh()

    def _layout(self) -> list[tuple[Column[Row], int]]:
        columns = [column for column in self._columns if column.needs <= self.size.width]
        taken = sum(column.width for column in columns) + self._gap * (len(columns) - 1)
        spare = max(0, self.size.width - taken - 2)  # less the cursor's mark and the scroll bar
        return [(column, column.width + (spare if column.grows else 0)) for column in columns]

    def _line(self, mark: str, cells: Iterable[Content | str]) -> Content:
        fitted = []
        for (column, width), cell in zip(self._layout(), cells, strict=True):
            content = Content(cell) if isinstance(cell, str) else cell
            if column.right:
                content = content.pad_left(max(0, width - content.cell_length))
            fitted.append(content.truncate(width, ellipsis=True, pad=True))
        return Content.assemble((mark, "$primary"), Content(" " * self._gap).join(fitted))
