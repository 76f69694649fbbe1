"""Best score against tokens, as a step line for each team.

The plotting widgets for Textual tell lines apart by colour alone, and redraw whole. Here the
selected team's line is heavier, and lines end in their team's name.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from textual.content import Content

from pat_tui.domain.experiment.status import TeamStatus
from pat_tui.ui.run.curves import ScoreCurve, ScoreRange
from pat_tui.ui.run.poller import RunSnapshot
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.page import Page

_AXIS_WIDTH, _NAME_WIDTH = 8, 5
# Horizontal, vertical, and the corners of a step up and then of a step down.
_LIGHT, _HEAVY = "─│╯╭╮╰", "━┃┛┏┓┗"
_LEADER_COLOURS = ("$success", "$accent", "$warning", "$secondary", "$error")


class ScoreChart(Page, can_focus=False):
    _snapshot: RunSnapshot | None = None
    _selected = ""

    def show(self, snapshot: RunSnapshot, selected: str) -> None:
        self._snapshot, self._selected = snapshot, selected
        self.redraw()

    def draw(self, width: int) -> Sequence[Content]:
        if not (snapshot := self._snapshot):
            return []
        ranked = ((team.id, snapshot.curves[team.id]) for team in snapshot.status.leaderboard)
        if not (curves := {team: curve for team, curve in ranked if curve.gains}):
            return [styled.quiet("No valid score yet.")]
        size = (max(2, width - _AXIS_WIDTH - 1 - _NAME_WIDTH), max(2, self.inner_size.height - 1))
        return _StepPlot(curves, snapshot.scale, *size).lines(self._selected, snapshot.teams)


class _StepPlot:
    """Draws `curves`, which are best first. Row 0 is the top, and higher scores are higher up."""

    def __init__(
        self, curves: Mapping[str, ScoreCurve], scale: ScoreRange, width: int, height: int
    ) -> None:
        self._curves = curves
        self._scale = scale
        self._width = width
        self._height = height
        self._max_tokens = _round_up(max(curve.tokens for curve in curves.values()))
        self._grid = [[(" ", "")] * (width + _NAME_WIDTH) for _ in range(height)]

    def lines(self, selected: str, teams: Mapping[str, TeamStatus]) -> list[Content]:
        styles = dict(zip(self._curves, _LEADER_COLOURS, strict=False))
        if selected in self._curves:
            styles[selected] = "bold $primary"
        # The selected team and the leaders are drawn last, on top of the rest.
        order = sorted(self._curves, key=lambda team: team != selected)
        for team in reversed(order):
            glyphs, style = _HEAVY if team == selected else _LIGHT, styles.get(team, "$faint")
            for x, y, stroke in self._strokes(self._curves[team]):
                if 0 <= y < self._height:
                    self._grid[y][x] = (glyphs[stroke], style)
        for team in reversed(order):
            self._mark(self._curves[team], teams[team], styles.get(team, "$quiet"))
        self._name_lines([team for team in order if team in styles], styles)
        rows = [self._y_axis(y) + _joined(row) for y, row in enumerate(self._grid)]
        return [*rows, self._x_axis()]

    def _strokes(self, curve: ScoreCurve) -> Iterator[tuple[int, int, int]]:
        """Yields a column, a row, and an index into _LIGHT or _HEAVY."""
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

    def _mark(self, curve: ScoreCurve, team: TeamStatus, style: str) -> None:
        """Shows where the team was forked, and where it was stopped for good."""
        marks = [("↳", *curve.gains[0])] if team.parent else []
        if team.state == "stopped" and all(agent.remaining.empty for agent in team.agents):
            marks.append(("\N{MULTIPLICATION SIGN}", curve.tokens, curve.gains[-1][1]))
        for mark, tokens, score in marks:
            if 0 <= (y := self._y(score)) < self._height:
                self._grid[y][self._x(tokens)] = (mark, style)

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
        return round(min(1, tokens / self._max_tokens) * (self._width - 1))

    def _y(self, score: float) -> int:
        share = self._scale.share(score)
        rising = self._scale.best >= self._scale.worst
        return round((1 - share if rising else share) * (self._height - 1))

    def _y_axis(self, y: int) -> Content:
        last = self._height - 1
        low, high = sorted((self._scale.worst, self._scale.best))
        if y not in ((0,) if low == high else (0, last // 2, last)):
            return Content.styled("│".rjust(_AXIS_WIDTH + 1), "$faint")
        value = high * (1 - y / last) + low * (y / last)
        label = styled.score(float(f"{value:.5g}"), _AXIS_WIDTH - 1).plain
        return styled.quiet(f"{label} ".rjust(_AXIS_WIDTH)) + Content.styled("┤", "$faint")

    def _x_axis(self) -> Content:
        half, end = styled.count(self._max_tokens // 2), styled.count(self._max_tokens)
        start = "0" + half.center(self._width - 2).rstrip()
        return styled.quiet(" " * (_AXIS_WIDTH + 1) + start + end.rjust(self._width - len(start)))


def _round_up(tokens: int) -> int:
    """The end of the x axis. It grows in steps, so that the chart does not shift every turn."""
    unit = 10 ** math.floor(math.log10(max(10, tokens))) // 5
    return int(max(1, math.ceil(tokens / unit)) * unit)


def _joined(row: Sequence[tuple[str, str]]) -> Content:
    """Joins a row of (character, style) pairs."""
    runs = groupby(row, key=lambda cell: cell[1])
    return Content.assemble(*(("".join(char for char, _ in run), style) for style, run in runs))
