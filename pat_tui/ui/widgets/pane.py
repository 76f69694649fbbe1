"""What every pane shares: a frame that shows the focus, keys to scroll with, and painting."""

from typing import ClassVar

from rich.segment import Segment
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style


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

    def paint(self, line: Content, style: Style | None = None) -> Strip:
        base, width = style or self.visual_style, self.room.width
        pieces = line.render(base, end="", parse_style=self.app.stylesheet.parse_style)
        segments = [Segment(text, style.rich_style) for text, style in pieces]
        return Strip(Segment.adjust_line_length(segments, width, base.rich_style), width)
