"""The sweep's cells, their curves, and the selected one's figures."""

import re
from collections.abc import Sequence

from textual.content import Content

from pat_tui.analysis import Point, plot_lines
from pat_tui.analysis.compare.matches import Series
from pat_tui.analysis.render.plot import MARKERS
from pat_tui.analysis.render.wording import number
from pat_tui.domain.text import one_line
from pat_tui.ui.sweep.poller import CellRow
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.page import Page
from pat_tui.ui.widgets.table import Column, Table

_COLOURS = ("$primary", "$accent", "$success", "$warning", "$secondary", "$error")


def _finished(row: CellRow, _: int) -> str:
    return f"{row.status.teams_finished}/{len(row.status.teams)}"


def _mean(row: CellRow, _: int) -> Content:
    mean = row.group.mean if row.group else None
    return cells.score(None, 0) if mean is None else Content(number(mean))


def _best(row: CellRow, width: int) -> Content:
    return cells.score(row.status.best.score if row.status.best else None, width, "bold")


class Cells(Table[CellRow]):
    def __init__(self) -> None:
        columns: list[Column[CellRow]] = [
            Column("cell", 14, lambda row, _: cells.name(row.run.path.name), grows=True),
            Column("state", 13, lambda row, _: cells.state(row.status.state)),
            Column("teams", 9, _finished, right=True),
            Column("budget", 6, lambda r, width: cells.meter(r.status.budget_used, width), True),
            Column("mean", 9, _mean, right=True),
            Column("best", 9, _best, right=True),
        ]
        super().__init__(columns, key=lambda row: row.run, empty="Reading the cells.")
        self.label("Cells", "enter to open")


def _gain(point: Point, _: int) -> str:
    return number(point.variance_gain)


def _interval(point: Point, _: int) -> Content:
    if point.low is None or point.high is None:
        return cells.quiet("none")
    return cells.quiet(f"{number(point.low)} to {number(point.high)}")


class Figures(Table[Point]):
    def __init__(self) -> None:
        columns: list[Column[Point]] = [
            Column("teams", 5, lambda point, _: str(point.n), right=True),
            Column("agents", 6, lambda point, _: str(point.agents), right=True),
            Column("expected best", 13, lambda point, _: number(point.value), right=True),
            Column("90% interval", 18, _interval, grows=True),
            Column("over the mean", 13, _gain, right=True, needs=64),
        ]
        super().__init__(columns, key=lambda point: point.n, empty="No team has finished yet.")

    def show(self, row: CellRow) -> None:
        self.label(f"Best of N in {row.run.path.name}")
        self.set_rows(row.group.expected_best if row.group else ())


class Curves(Page, can_focus=False):
    """Those of the selected cell, and of the cells that it is compared with."""

    _series: Series | None = None

    def show(self, series: Series | None) -> None:
        self.label("Expected best against agents", one_line(series.setting, 60) if series else "")
        if series != self._series:
            self._series = series
            self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        series = self._series
        if not series or not any(group.expected_best for group in series.groups):
            return [cells.quiet("The curves begin when a team finishes.")]
        lines = plot_lines(series.groups, width, self.room.height, series.setting)
        return [_coloured(line) for line in lines] or [cells.quiet("There is no room for them.")]


def _coloured(line: str) -> Content:
    """Markers stand right of the axis, and in the legend before a name."""
    content, axis = Content(line), line.find("|")
    if axis < 0 and re.match(r" +\+-|\s*agents ", line):
        return cells.quiet(line)
    content = content.stylize("$quiet", 0, axis + 1)
    for marker, colour in zip(MARKERS, _COLOURS, strict=False):
        mark = re.escape(marker)
        for found in re.finditer(mark if axis >= 0 else rf"(?:^|(?<=   )){mark}(?= )", line):
            if found.start() > axis:
                content = content.stylize(f"bold {colour}", *found.span())
    return content
