"""The tables and the chart of a sweep's screen."""

import re
from collections.abc import Sequence

from textual.content import Content

from pat_tui.analysis import Point, plot_lines
from pat_tui.analysis.compare.matches import Series
from pat_tui.analysis.render.plot import MARKERS
from pat_tui.analysis.render.wording import number
from pat_tui.domain.text import one_line
from pat_tui.ui.sweep.poller import CellRow
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.page import Page
from pat_tui.ui.widgets.table import Column, Table

_COLOURS = ("$primary", "$accent", "$success", "$warning", "$secondary", "$error")


def _mean(row: CellRow, _: int) -> Content:
    mean = row.group.mean if row.group else None
    return styled.NO_SCORE if mean is None else Content(number(mean))


def _best(row: CellRow, width: int) -> Content:
    return styled.score(row.status.best.score if row.status.best else None, width, "bold")


def _interval(point: Point, _: int) -> Content:
    if point.low is None or point.high is None:
        return styled.quiet("none")
    return styled.quiet(f"{number(point.low)} to {number(point.high)}")


_CELL_COLUMNS: list[Column[CellRow]] = [
    Column("cell", 14, lambda row, _: styled.name(row.run.path.name), grows=True),
    Column("state", 13, lambda row, _: styled.state(row.status.state)),
    Column("teams", 9, lambda r, _: f"{r.status.teams_finished}/{len(r.status.teams)}", right=True),
    Column("budget", 6, lambda row, width: styled.meter(row.status.budget_used, width), right=True),
    Column("mean", 9, _mean, right=True),
    Column("best", 9, _best, right=True),
]
_POINT_COLUMNS: list[Column[Point]] = [
    Column("teams", 5, lambda point, _: str(point.n), right=True),
    Column("agents", 6, lambda point, _: str(point.agents), right=True),
    Column("expected best", 13, lambda point, _: number(point.value), right=True),
    Column("90% interval", 18, _interval, grows=True),
    Column("over the mean", 13, lambda point, _: number(point.variance_gain), right=True, needs=64),
]


class CellTable(Table[CellRow]):
    def __init__(self) -> None:
        empty = "Reading the cells."
        super().__init__(_CELL_COLUMNS, lambda row: row.run, "Cells", "enter to open", empty=empty)


class ExpectedBestTable(Table[Point]):
    def __init__(self) -> None:
        super().__init__(_POINT_COLUMNS, lambda point: point.n, empty="No team has finished yet.")


class ExpectedBestChart(Page, can_focus=False):
    """The curves of the selected cell and of the cells that it is compared with."""

    _series: Series | None = None

    def show(self, series: Series | None) -> None:
        self.label("Expected best against agents", one_line(series.setting, 60) if series else "")
        if series != self._series:
            self._series = series
            self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        series = self._series
        if not series or not any(group.expected_best for group in series.groups):
            return [styled.quiet("The curves begin when a team finishes.")]
        lines = plot_lines(series.groups, width, self.inner_size.height, series.setting)
        return [_coloured(line) for line in lines] or [styled.quiet("There is no room for them.")]


def _coloured(line: str) -> Content:
    """Colours the markers in a line of the plot: right of the axis, or before a legend's names."""
    content, axis = Content(line), line.find("|")
    if axis < 0 and re.match(r" +\+-|\s*agents ", line):
        return styled.quiet(line)
    content = content.stylize("$quiet", 0, axis + 1)
    for marker, colour in zip(MARKERS, _COLOURS, strict=False):
        mark = re.escape(marker)
        for found in re.finditer(mark if axis >= 0 else rf"(?:^|(?<=   )){mark}(?= )", line):
            if found.start() > axis:
                content = content.stylize(f"bold {colour}", *found.span())
    return content
