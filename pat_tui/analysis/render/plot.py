"""Expected-best curves in plain characters."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from rich.cells import cell_len, set_cell_size

from pat_tui.analysis.render.wording import number
from pat_tui.analysis.stats.curves import round_numbers
from pat_tui.analysis.stats.groups import Group

MARKERS = "ox+#@%&="
OVERLAP = "*"

_LEAST_ROWS, _LEAST_COLUMNS = 3, 12


def plot_lines(groups: Sequence[Group], width: int, height: int, setting: str = "") -> list[str]:
    """Plots the expected best against agents on a log scale, or nothing if there is no room.

    A group's marker follows its index in `groups`. The legend omits the `setting` that they share.
    """
    drawn = [(m, g) for m, g in zip(cycle(MARKERS), groups, strict=False) if g.expected_best]
    if not (points := [point for _, group in drawn for point in group.expected_best]):
        return []
    low, high = min(point.value for point in points), max(point.value for point in points)
    first, last = min(point.agents for point in points), max(point.agents for point in points)
    digits = next((d for d in range(4, 16) if number(low, d) != number(high, d)), 4)
    top, bottom = number(high, digits), number(low, digits)
    margin = max(len(top), len(bottom), len("agents"))
    names = (f"{marker} {group.name_within(setting)}" for marker, group in drawn)
    legend = _legend([*names, f"{OVERLAP} overlap"], width)
    rows, columns = height - 2 - len(legend), width - margin - 2
    if rows < _LEAST_ROWS or columns < _LEAST_COLUMNS:
        return []
    canvas = _Canvas(rows, columns, (first, last), (low, high))
    for marker, group in drawn:
        canvas.draw(group, marker)
    labels = {0: top if high > low else "", rows - 1: bottom}
    lines = [f"{labels.get(i, ''):>{margin}} |{''.join(canvas.cells[i])}" for i in range(rows)]
    lines += [f"{'':>{margin}} +{'-' * columns}", f"{'agents':>{margin}}  {canvas.ticks()}"]
    return [line.rstrip() for line in (*lines, *legend)]


class _Canvas:
    """A grid of characters that spans these ranges of agents and values."""

    def __init__(
        self, rows: int, columns: int, agents: tuple[int, int], values: tuple[float, float]
    ) -> None:
        self.cells = [[" "] * columns for _ in range(rows)]
        self._columns, self._agents, self._values = columns, agents, values

    def draw(self, group: Group, marker: str) -> None:
        """Marks the group's points, and joins them with dots that cover no marker."""
        columns = [self._column(point.agents) for point in group.expected_best]
        values = [point.value for point in group.expected_best]
        for column in range(columns[0], columns[-1]):
            row = self._row(float(np.interp(column, columns, values)))
            row[column] = row[column].replace(" ", ".")
        for column, value in dict(zip(columns, values, strict=True)).items():
            row = self._row(value)
            row[column] = marker if row[column] in " ." else OVERLAP

    def ticks(self) -> str:
        first, last = self._agents
        line = [" "] * self._columns
        for agents in (last, first, *(n for n in round_numbers(last) if n > first)):
            text = f"{agents:,}"
            start = max(0, min(self._column(agents), self._columns - len(text)))
            if set(line[max(0, start - 1) : start + len(text) + 1]) == {" "}:
                line[start : start + len(text)] = text
        return "".join(line[: self._columns])

    def _column(self, agents: int) -> int:
        first, last = self._agents
        share = math.log(agents / first) / math.log(last / first) if last > first else 0
        return round(share * (self._columns - 1))

    def _row(self, value: float) -> list[str]:
        low, high = self._values
        share = (high - value) / (high - low) if high > low else 1
        return self.cells[round(share * (len(self.cells) - 1))]


def _legend(entries: Sequence[str], width: int) -> list[str]:
    lines: list[str] = []
    for entry in entries:
        if lines and cell_len(f"{lines[-1]}   {entry}") <= width:
            lines[-1] += f"   {entry}"
        else:
            lines.append(set_cell_size(entry, max(width, 0)).rstrip())
    return lines
