"""The style that all figures share, and their rendering as SVG."""

import io
import math
import re
import warnings
from base64 import b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from pat_tui.analysis.render.wording import number
from pat_tui.analysis.stats.curves import Estimate
from pat_tui.domain.text import one_line

Points = Sequence[tuple[float, Estimate]]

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
class SvgFigure:
    """`url` holds the SVG. As an image it can run nothing, and its ids clash with no other's."""

    name: str
    caption: str
    url: str


@contextmanager
def figure_style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def panels(count: int, y_label: str, *, share_y: bool = True) -> tuple[Figure, list[Axes]]:
    across = 2 if count == 4 else min(count, _PANELS_ACROSS)
    down = math.ceil(count / across)
    height = _PANEL_HEIGHT * down + (0.8 if count == 1 else 0.3)
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    grid = list(figure.subplots(down, across, sharey=share_y, squeeze=False).flat)
    for spare in grid[count:]:
        spare.remove()
    grid[0].set_ylabel(y_label)
    return figure, grid[:count]


def draw_band(axes: Axes, index: int, points: Points, label: str) -> None:
    """A line with its intervals shaded. `index` chooses its colour, marker and dashes."""
    if len(points) == 1:
        draw_bars(axes, index, points, label)
        return
    x, values, lows, highs = _coordinates(points)
    style, every = _style(index, label), None if len(x) <= _MOST_MARKERS else 0.07
    axes.plot(x, values, linestyle=_DASHES[index % len(_DASHES)], markevery=every, **style)
    axes.fill_between(x, lows, highs, color=style["color"], alpha=0.12, linewidth=0)


def draw_bars(axes: Axes, index: int, points: Points, label: str) -> None:
    """Separate points with error bars."""
    x, values, lows, highs = _coordinates(points)
    style = _style(index, label)
    axes.vlines(x, lows, highs, color=style["color"], linewidth=1.1)
    axes.plot(x, values, linestyle="none", markersize=4.8, **style)


def log_x(axes: Axes, label: str) -> None:
    """Gives the x axis a log scale, unless its range is narrow. Call it after drawing."""
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    narrow = axes.get_position().width < 0.5
    steps = (1,) if high / low > (40 if narrow else 3000) else (1, 2, 5)
    if high / low > 4:
        axes.xaxis.set_major_locator(LogLocator(subs=steps))
    else:
        axes.set_xscale("linear")
        axes.locator_params(axis="x", nbins=4, integer=low > 0.5)
    axes.xaxis.set_major_formatter(lambda x, _: _compact(x))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(label)


def to_svg(figure: Figure, name: str, caption: str) -> SvgFigure:
    """Adds one legend for all the panels, and renders the figure."""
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
    data = b64encode(_NOT_XML.sub("\ufffd", svg.getvalue()).encode()).decode()
    return SvgFigure(name, caption, f"data:image/svg+xml;base64,{data}")


def _style(index: int, label: str) -> dict[str, Any]:
    colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "label": one_line(label, 48)}


def _coordinates(points: Points) -> Iterator[tuple[float, ...]]:
    """The x's, values, lows and highs. An estimate with no interval is its own low and high."""
    rows = ((x, *(y.value if part is None else part for part in y.parts)) for x, y in points)
    return zip(*rows, strict=True)


def _compact(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:.4g}{suffix}"
    return number(value)
