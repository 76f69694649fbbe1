"""What every pane shares: a frame that shows the focus, and keys to scroll with."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.containers import ScrollableContainer


class Pane(ScrollableContainer):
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
    ]
