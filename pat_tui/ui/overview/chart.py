"""Best score against tokens, as a step line for each team.

The plotting widgets for Textual tell lines apart by colour alone, and redraw whole. Here the
selected team's line is heavier, and lines end in their team's name.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from textual.content import Content

from pat_tui.ui.run.curves import Curve, Scale
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.page import Page

_AXIS_WIDTH, _NAME_WIDTH = 8, 5
# Level, upright, and the corners of a step up and then of a step down.
_LIGHT, _HEAVY = "─│╯╭╮╰", "━┃┛┏┓┗"
_LEADERS = ("$success", "$accent", "$warning", "$secondary", "$error")

Cell = tuple[str, str]  # a character and its style


class Chart(Page, can_focus=False):
    BORDER_TITLE = "Best score against tokens"

    def __init__(self) -> None:
        super().__init__()
        self._curves: Mapping[str, Curve] = {}
        self._scale = Scale()
        self._selected = ""

    def show(self, snapshot: Snapshot, selected: str) -> None:
        ranked = ((team.id, snapshot.curves[team.id]) for team in snapshot.status.leaderboard)
        self._curves = {team: curve for team, curve in ranked if curve.gains}
        self._scale, self._selected = snapshot.scale, selected
        self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        if not self._curves:
            return [cells.quiet("No valid score yet.")]
        size = (max(2, width - _AXIS_WIDTH - 1 - _NAME_WIDTH), max(2, self.room.height - 1))
        return _Plot(self._curves, self._scale, *size).lines(self._selected)


class _Plot:
    """`curves` are best first. Row 0 is the top, and higher scores are higher up."""

    def __init__(self, curves: Mapping[str, Curve], scale: Scale, width: int, height: int) -> None:
        self._curves = curves
        self._scale = scale
        self._width = width
        self._height = height
        self._most = _round_up(max(curve.tokens for curve in curves.values()))
        self._grid: list[list[Cell]] = [[(" ", "")] * (width + _NAME_WIDTH) for _ in range(height)]

    def lines(self, selected: str) -> list[Content]:
        styles = dict(zip(self._curves, _LEADERS, strict=False))
        if selected in self._curves:
            styles[selected] = "bold $primary"
        # What matters most is drawn last, on top of the rest.
        order = sorted(self._curves, key=lambda team: team != selected)
        for team in reversed(order):
            pen, style = _HEAVY if team == selected else _LIGHT, styles.get(team, "$faint")
            for x, y, stroke in self._strokes(self._curves[team]):
                if 0 <= y < self._height:
                    self._grid[y][x] = (pen[stroke], style)
        self._name_lines([team for team in order if team in styles], styles)
        rows = [self._axis(y) + _joined(row) for y, row in enumerate(self._grid)]
        return [*rows, self._ruler()]

    def _strokes(self, curve: Curve) -> Iterator[tuple[int, int, int]]:
        """Each is a column, a row and an index into a pen."""
        levels = {self._x(tokens): self._y(score) for tokens, score in curve.gains}
        y = next(iter(levels.values()))
        for x in range(min(levels), max(*levels, self._x(curve.tokens)) + 1):
            before, y = y, levels.get(x, y)
            if y == before:
                yield x, y, 0
                continue
            corner = 2 if y < before else 4
            yield from ((x, between, 1) for between in range(min(y, before), max(y, before)))
            yield from ((x, before, corner), (x, y, corner + 1))

    def _name_lines(self, teams: Sequence[str], styles: Mapping[str, str]) -> None:
        """Names that would cover one another stand side by side, as far as there is room."""
        taken: set[tuple[int, int]] = set()
        for team in teams:
            curve = self._curves[team]
            x, y = self._x(curve.tokens) + 1, self._y(curve.gains[-1][1])
            while any((x + n, y) in taken for n in range(len(team) + 2)):
                x += 1
            if x + len(team) < len(self._grid[y]):
                self._grid[y][x : x + len(team) + 1] = [(c, styles[team]) for c in f" {team}"]
                taken |= {(x + n, y) for n in range(len(team) + 1)}

    def _x(self, tokens: int) -> int:
        return round(min(1, tokens / self._most) * (self._width - 1))

    def _y(self, score: float) -> int:
        share = self._scale.share(score)
        rising = self._scale.best >= self._scale.worst
        return round((1 - share if rising else share) * (self._height - 1))

    def _axis(self, y: int) -> Content:
        last = self._height - 1
        low, high = sorted((self._scale.worst, self._scale.best))
        if y not in ((0,) if low == high else (0, last // 2, last)):
            return Content.styled("│".rjust(_AXIS_WIDTH + 1), "$faint")
        value = high * (1 - y / last) + low * (y / last)
        label = cells.score(float(f"{value:.5g}"), _AXIS_WIDTH - 1).plain
        return cells.quiet(f"{label} ".rjust(_AXIS_WIDTH)) + Content.styled("┤", "$faint")

    def _ruler(self) -> Content:
        half, most = cells.count(self._most // 2), cells.count(self._most)
        start = "0" + half.center(self._width - 2).rstrip()
        return cells.quiet(" " * (_AXIS_WIDTH + 1) + start + most.rjust(self._width - len(start)))


def _round_up(tokens: int) -> int:
    """In steps, so that the picture does not shift with every turn."""
    unit = 10 ** math.floor(math.log10(max(10, tokens))) // 5
    return int(max(1, math.ceil(tokens / unit)) * unit)


def _joined(row: Sequence[Cell]) -> Content:
    runs = groupby(row, key=lambda cell: cell[1])
    return Content.assemble(*(("".join(char for char, _ in run), style) for style, run in runs))
