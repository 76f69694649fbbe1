"""The base class of every pane: a frame that shows the focus, scrolling keys, and painting."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from pat_tui.ui.widgets.painting import PaneLine, paint


class Pane(ScrollView, can_focus=True):
    """Only visible lines are drawn, so its cost does not grow with its content."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Pane {
        width: 1fr;
        height: 1fr;
        overflow: hidden auto;
        background: $background;
        border: round $faint;
        border-title-color: $foreground;
        border-title-style: bold;
        border-subtitle-color: $quiet;
        scrollbar-size-vertical: 1;
        scrollbar-color: $faint;
        scrollbar-background: $background;

        &:focus {
            border: round $primary;
            border-title-color: $primary;
        }
        &:focus:nocolor { border: heavy $foreground; }
    }
    """
    BINDINGS: ClassVar = [
        ("down,j", "scroll_down"),
        ("up,k", "scroll_up"),
        ("home,g", "scroll_home"),
        ("end,G", "scroll_end"),
        ("right,l", "app.focus_next"),
        ("left,h", "app.focus_previous"),
    ]

    def __init__(self, title: str = "", subtitle: str = "", *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._labels = ("", "")
        self.label(title, subtitle)

    @property
    def inner_size(self) -> Size:
        """The size inside the frame. Unlike `size`, it is kept while the pane is hidden."""
        return self.container_size

    def label(self, title: str, subtitle: str = "") -> None:
        """Sets the frame's labels as plain text. That repaints the pane, so a repeat is skipped."""
        if (title, subtitle) != self._labels:
            self._labels = (title, subtitle)
            self.border_title, self.border_subtitle = Content(title), Content(subtitle) or None

    def lines(self, rows: range) -> Iterable[PaneLine]:
        """The content of the given rows of the screen, where 0 is the first inside the frame."""
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        return Strip.blank(self.inner_size.width, self.visual_style.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Has Textual draw the top, the bottom and one empty row, whose sides all rows reuse.

        Textual would otherwise compute the frame for each row, which costs more than the text.
        """
        (width, height), gutter = self.outer_size, self.styles.gutter
        first, end = max(crop.y, gutter.top), min(crop.bottom, height - gutter.bottom)
        if first >= end or width <= gutter.width:
            return super().render_lines(crop)
        (frame,) = super().render_lines(Region(0, gutter.top, width, 1))
        left, right = list(frame.crop(0, gutter.left)), list(frame.crop(width - gutter.right))
        base, sheet, strips = self.visual_style, self.app.stylesheet, []
        for pieces, style in self.lines(range(first - gutter.top, end - gutter.top)):
            text = paint(pieces, style or base, width - gutter.width, sheet)
            strips.append(Strip(left + text + right, width))
        for each in self.get_line_filters():
            strips = [strip.apply_filter(each, self.background_colors[1]) for strip in strips]
        above, below = crop._replace(height=first - crop.y), crop.split_horizontal(end - crop.y)[1]
        return [
            *(super().render_lines(above) if above else ()),
            *(strip.crop(crop.x, crop.right) for strip in strips),
            *(super().render_lines(below) if below else ()),
        ]

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Skips the conversion of ANSI colours, which no pane uses. NO_COLOR's filter stays."""
        return [
            each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)
        ]
