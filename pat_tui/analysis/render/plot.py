"""Expected-best curves in plain characters."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from rich.cells import cell_len, set_cell_size

from pat_tui.analysis.render.wording import number
from pat_tui.analysis.stats.curves import ladder
from pat_tui.analysis.stats.groups import Group

MARKERS = "ox+#@%&="
SHARED = "*"

_LEAST_ROWS, _LEAST_COLUMNS = 3, 12


def plot_lines(groups: Sequence[Group], width: int, height: int, setting: str = "") -> list[str]:
    """The expected best against agents, on a log scale, with its legend. A group has a marker of
    its own, by its place in `groups`, and a name without the `setting` that they share.

    There are no lines if there is no curve, or no room.
    """
    drawn = [(m, g) for m, g in zip(cycle(MARKERS), groups, strict=False) if g.expected_best]
    if not drawn:
        return []
    points = [point for _, group in drawn for point in group.expected_best]
    low, high = min(point.value for point in points), max(point.value for point in points)
    first, last = min(point.agents for point in points), max(point.agents for point in points)
    digits = next((d for d in range(4, 16) if number(low, d) != number(high, d)), 4)
    top, bottom = number(high, digits), number(low, digits)
    margin = max(len(top), len(bottom), len("agents"))
    names = (f"{marker} {group.name_within(setting)}" for marker, group in drawn)
    legend = _legend([*names, f"{SHARED} overlap"], width)
    rows, columns = height - 2 - len(legend), width - margin - 2
    if rows < _LEAST_ROWS or columns < _LEAST_COLUMNS:
        return []
    canvas = _Canvas(rows, columns, (first, last), (low, high))
    for _, group in drawn:
        canvas.trace(group)
    for marker, group in drawn:
        canvas.mark(group, marker)
    labels = [top, *[""] * (rows - 2), bottom] if high > low else [*[""] * (rows - 1), bottom]
    return [
        *(
            f"{label:>{margin}} |{row}".rstrip()
            for label, row in zip(labels, canvas.rows(), strict=True)
        ),
        f"{'':>{margin}} +{'-' * columns}",
        f"{'agents':>{margin}}  {canvas.ticks()}".rstrip(),
        *legend,
    ]


class _Canvas:
    def __init__(
        self, rows: int, columns: int, agents: tuple[int, int], values: tuple[float, float]
    ) -> None:
        self._cells = [[" "] * columns for _ in range(rows)]
        self._columns, self._agents, self._values = columns, agents, values

    def trace(self, group: Group) -> None:
        places = [self._column(point.agents) for point in group.expected_best]
        values = [point.value for point in group.expected_best]
        for column in range(places[0], places[-1]):
            self._cells[self._row(float(np.interp(column, places, values)))][column] = "."

    def mark(self, group: Group, marker: str) -> None:
        by_column = {self._column(point.agents): point for point in group.expected_best}
        for column, point in by_column.items():
            row = self._cells[self._row(point.value)]
            row[column] = marker if row[column] in " ." else SHARED

    def rows(self) -> list[str]:
        return ["".join(row) for row in self._cells]

    def ticks(self) -> str:
        first, last = self._agents
        line = [" "] * self._columns
        for agents in (last, first, *(rung for rung in ladder(last) if rung > first)):
            text = f"{agents:,}"
            start = max(0, min(self._column(agents), self._columns - len(text)))
            if set(line[max(0, start - 1) : start + len(text) + 1]) == {" "}:
                line[start : start + len(text)] = text
        return "".join(line[: self._columns])

    def _column(self, agents: int) -> int:
        first, last = self._agents
        share = math.log(agents / first) / math.log(last / first) if last > first else 0
        return round(share * (self._columns - 1))

    def _row(self, value: float) -> int:
        low, high = self._values
        return round(((high - value) / (high - low) if high > low else 1) * (len(self._cells) - 1))


def _legend(entries: Sequence[str], width: int) -> list[str]:
    lines: list[str] = []
    for entry in entries:
        if lines and cell_len(f"{lines[-1]}   {entry}") <= width:
            lines[-1] += f"   {entry}"
        else:
            lines.append(set_cell_size(entry, max(width, 0)).rstrip())
    return lines
