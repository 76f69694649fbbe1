"""What stands above a screen's panes: header rows and notices."""

from textual.containers import HorizontalGroup
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from pat_tui.ui.widgets import styled


class HeaderRow(HorizontalGroup):
    """One line, with a widget on the left and changing figures on the right."""

    DEFAULT_CSS = """
    HeaderRow {
        padding: 0 1;
        background: $surface;
        & > Static { width: 1fr; height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > #figures { width: auto; padding-left: 1; }
    }
    """

    def __init__(self, left: Widget) -> None:
        self._figures = Static(id="figures")
        super().__init__(left, self._figures)

    def show(self, figures: Content) -> None:
        shown = str(self._figures.content)
        if figures.plain != shown:
            self._figures.update(figures, layout=len(figures) != len(shown))


def title_row(name: str, *details: str | None) -> HeaderRow:
    """The first line of every screen."""
    badge = Content.styled(" pat ", "bold reverse $primary")
    heading = badge + styled.bold(f" {styled.excerpt(name, 100)}")
    rest = [styled.excerpt(detail, 100) for detail in details if detail]
    return HeaderRow(Static(styled.DOT.join([heading, *rest])))


class Notice(Static):
    """A banner, which is an error unless it has the class `warning`, `result` or `quiet`."""

    DEFAULT_CSS = """
    Notice {
        display: none;
        padding: 0 1;
        max-height: 3;
        text-style: bold;
        color: $error;
        background: $error 15%;

        &.one-line { text-wrap: nowrap; text-overflow: ellipsis; }
        &.warning { color: $warning; background: $warning 15%; }
        &.result { color: $foreground; background: $panel; }
        &.quiet { color: $quiet; background: $surface; text-style: none; }
    }
    """

    def show(self, text: str) -> None:
        """Empty text hides the banner."""
        if text != self.content:
            self.update(Content(text))
            self.display = bool(text)
