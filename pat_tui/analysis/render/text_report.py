"""A report for the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from pat_tui.analysis.compare.matches import Series
from pat_tui.analysis.render.overview import (
    READING_GUIDE,
    absence_lines,
    overview_tables,
    price_lines,
)
from pat_tui.analysis.render.plot import plot_lines
from pat_tui.analysis.render.sections import description, heading, series_tables
from pat_tui.analysis.render.table import ReportTable
from pat_tui.analysis.reports import Report

_PLOT_HEIGHT = 15
_SERIES_IN_FULL = 3
_TEAMS_NAMED = 6
_GAP = "  "


def to_text(report: Report, width: int = 80) -> str:
    """With many tasks or settings, each shows only its pools."""
    findings = [finding.sentence for finding in report.answer.findings]
    blocks = [
        _wrap(report.answer.sentence, width),
        _items("", [s for s in dict.fromkeys(findings) if s != report.answer.sentence], width),
        _items("Warnings", report.warnings, width),
        *(_table(table, width) for table in overview_tables(report, brief=True)),
        *(block for series in report.series for block in _series(report, series, width)),
        _items("Left out", absence_lines(report, _TEAMS_NAMED), width),
        _items("Prices", price_lines(report), width),
        _wrap(READING_GUIDE, width),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _series(report: Report, series: Series, width: int) -> Iterator[list[str]]:
    title = _wrap(heading(series), width)
    rule = "=" * min(width, max(map(cell_len, title), default=0))
    yield [*title, rule, *_wrap(description(report, series), width)]
    tables = series_tables(report, series, brief=True)
    if len(report.series) > _SERIES_IN_FULL:
        tables = tables[:2]
    elif any(len(group.expected_best) > 1 for group in series.groups):
        yield ["Expected best", *plot_lines(series.groups, width, _PLOT_HEIGHT, series.setting)]
    yield from (_table(table, width) for table in tables)


def _wrap(text: str, width: int, bullet: str = "") -> list[str]:
    """By the cells that a terminal gives each character, which textwrap does not count."""
    lines = Text(text).wrap(Console(), width - len(bullet)) if text else ()
    margins = chain([bullet], repeat(" " * len(bullet)))
    return [margin + line.plain.rstrip() for margin, line in zip(margins, lines, strict=False)]


def _items(title: str, items: Iterable[str], width: int) -> list[str]:
    lines = [line for item in items for line in _wrap(item, width, "- ")]
    return [title, *lines] if title and lines else lines


def _table(table: ReportTable, width: int) -> list[str]:
    rows = [table.header, *table.rows]
    widths = [min(max(map(cell_len, column)), width // 2) for column in zip(*rows, strict=True)]
    lines = _wrap(table.title, width)
    for columns in _fitting(widths, width):
        for row in rows:
            lines.append(_GAP + _GAP.join(_cell(row[c], widths[c]) for c in columns).rstrip())
    return lines + _wrap(table.note, width, _GAP)


def _cell(text: str, width: int) -> str:
    fits = cell_len(text) <= width
    return set_cell_size(text, width) if fits else set_cell_size(text, width - 1) + "…"


def _fitting(widths: Sequence[int], width: int) -> Iterator[list[int]]:
    """A table that is too wide goes on below, after its first column again."""
    columns = [0]
    for column in range(1, len(widths)):
        if len(columns) > 1 and sum(len(_GAP) + widths[c] for c in (*columns, column)) > width:
            yield columns
            columns = [0]
        columns.append(column)
    yield columns
