"""The look that all figures share, and their way to SVG."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from pat_tui.analysis.render.wording import number
from pat_tui.analysis.stats.curves import Estimate
from pat_tui.domain.text import one_line

# Okabe and Ito's colours, which survive colour blindness. Markers and dashes survive greyscale.
_COLOURS = ("#333333", "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = "os^DvPX*"
_DASHES = ("-", "--", "-.", ":")
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")
_MOST_MARKERS = 25
_WIDTH, _PANEL_HEIGHT, _PANELS_ACROSS = 6.75, 2.7, 3  # inches: the width of a two-column page

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # text stays text, to be edited and searched
    "svg.hashsalt": "pat",  # the same report gives the same bytes
    "text.parse_math": False,  # a label with two dollar signs is no formula
    "text.usetex": False,
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.8,
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    svg: str


@dataclass(frozen=True)
class Pen:
    """A group's look, by its place among those drawn together."""

    place: int

    @property
    def colour(self) -> str:
        return _COLOURS[self.place % len(_COLOURS)]

    @property
    def marker(self) -> str:
        return _MARKERS[self.place % len(_MARKERS)]

    def band(self, axes: Axes, x: Sequence[float], y: Sequence[Estimate], label: str) -> None:
        if len(x) == 1:
            self.bars(axes, x, y, label)
            return
        axes.plot(
            x,
            [e.value for e in y],
            label=one_line(label, 48),
            color=self.colour,
            marker=self.marker,
            markevery=None if len(x) <= _MOST_MARKERS else 0.07,
            linestyle=_DASHES[self.place % len(_DASHES)],
        )
        axes.fill_between(x, *_ends(y), color=self.colour, alpha=0.12, linewidth=0)

    def bars(self, axes: Axes, x: Sequence[float], y: Sequence[Estimate], label: str) -> None:
        axes.vlines(x, *_ends(y), color=self.colour, linewidth=1.1)
        values = [e.value for e in y]
        axes.plot(x, values, self.marker, color=self.colour, label=one_line(label, 48), ms=4.8)


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, *, share_y: bool = True) -> tuple[Figure, list[Axes]]:
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = -(-count // across)
    height = _PANEL_HEIGHT * down + (0.8 if count == 1 else 0.3)
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=share_y, squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def log_x(axes: Axes, label: str) -> None:
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    narrow = axes.get_position().width < 0.5
    steps = (1,) if high / low > (40 if narrow else 3000) else (1, 2, 5)
    if high / low > 4:
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
    else:
        axes.set_xscale("linear")
        axes.locator_params(axis="x", nbins=4, integer=low > 0.5)
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: _compact(x)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(label)


def finish(figure: Figure, name: str, caption: str) -> Drawing:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        across = max(1, min(len(entries), 102 // (max(map(len, entries)) + 7)))
        figure.set_figheight(figure.get_figheight() + 0.17 * ((len(entries) - 1) // across))
        figure.legend(entries.values(), entries.keys(), loc="outside upper center", ncols=across)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Drawing(name, caption, _NOT_XML.sub("\ufffd", svg.getvalue()))


def _ends(estimates: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    lows = [e.value if e.low is None else e.low for e in estimates]
    return lows, [e.value if e.high is None else e.high for e in estimates]


def _compact(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return number(value)
