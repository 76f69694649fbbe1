"""What every pane shares: a frame that shows the focus, keys to scroll with, and painting."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from pat_tui.ui.widgets.painting import Line, painter_for


class Pane(ScrollView, can_focus=True):
    """Drawn line by line, so its cost follows its size on the screen and not its content."""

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

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "scroll_down", show=False),
        Binding("up,k", "scroll_up", show=False),
        Binding("home,g", "scroll_home", show=False),
        Binding("end,G", "scroll_end", show=False),
        Binding("right,l", "app.focus_next", show=False),
        Binding("left,h", "app.focus_previous", show=False),
    ]

    _labels = ("", "")

    @property
    def room(self) -> Size:
        """Inside the frame. Unlike `size`, it is kept while the pane is hidden."""
        return self.container_size

    def label(self, title: str, subtitle: str = "") -> None:
        """As text, never as markup. Setting a label repaints the pane, so only a new one is set."""
        if (title, subtitle) != self._labels:
            self._labels = (title, subtitle)
            self.border_title, self.border_subtitle = Content(title), Content(subtitle) or None

    def lines(self, rows: range) -> Iterable[Line]:
        """Those rows, counted from inside the frame."""
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        return Strip.blank(self.room.width, self.visual_style.rich_style)

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual draws the top, the bottom and one empty row, which frames all the others.

        Left to itself, it works the frame out again for each row, at more cost than the text.
        """
        (width, height), gutter = self.outer_size, self.styles.gutter
        first, end = max(crop.y, gutter.top), min(crop.bottom, height - gutter.bottom)
        if first >= end or width <= gutter.width:
            return super().render_lines(crop)
        (frame,) = super().render_lines(Region(0, gutter.top, width, 1))
        lines = self.lines(range(first - gutter.top, end - gutter.top))
        inside = range(gutter.left, width - gutter.right)
        strips = painter_for(self.app.stylesheet).paint(lines, self.visual_style, frame, inside)
        for each in self.get_line_filters():
            strips = [strip.apply_filter(each, self.background_colors[1]) for strip in strips]
        above, below = crop._replace(height=first - crop.y), crop.split_horizontal(end - crop.y)[1]
        return [
            *(super().render_lines(above) if above else ()),
            *(strip.crop(crop.x, crop.right) for strip in strips),
            *(super().render_lines(below) if below else ()),
        ]

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Only that for NO_COLOR: no pane uses the terminal's own colours."""
        return [
            each for each in super().get_line_filters() if not isinstance(each, ANSIToTruecolor)
        ]
