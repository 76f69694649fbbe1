"""A report as one HTML page, which needs no other file and runs no script."""

from base64 import b64encode
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pat_tui.analysis.render.overview import (
    READING_GUIDE,
    absence_lines,
    overview_tables,
    price_lines,
)
from pat_tui.analysis.render.sections import description, heading, series_tables
from pat_tui.analysis.render.table import ReportTable
from pat_tui.analysis.reports import Report
from pat_tui.domain.text import plain, well_formed

if TYPE_CHECKING:
    from pat_tui.analysis.render.drawing import Drawing

MOST_ILLUSTRATED = 24

_TEAMS_NAMED = 1000


@dataclass(frozen=True)
class _Section:
    title: str
    description: str
    drawings: "list[Drawing]"
    tables: list[ReportTable]


def to_html(report: Report) -> str:
    # Both are slow to import, and only the page needs them.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    from pat_tui.analysis.render.figures import overview_figures, series_figures

    sections = [
        _Section(
            heading(series),
            description(report, series),
            series_figures(report, series) if index < MOST_ILLUSTRATED else [],
            series_tables(report, series, brief=False),
        )
        for index, series in enumerate(report.series)
    ]
    if tables := overview_tables(report, brief=False):
        sections.insert(0, _Section("Overall", "", overview_figures(report), tables))
    templates = Environment(
        loader=PackageLoader("pat_tui.analysis", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["svg_url"] = _svg_url
    sentences = dict.fromkeys(finding.sentence for finding in report.answer.findings)
    page = templates.get_template("report.html").render(
        answer=report.answer,
        findings=[sentence for sentence in sentences if sentence != report.answer.sentence],
        warnings=report.warnings,
        sections=sections,
        absences=absence_lines(report, _TEAMS_NAMED),
        prices=price_lines(report),
        guide=READING_GUIDE,
        most_illustrated=MOST_ILLUSTRATED if len(report.series) > MOST_ILLUSTRATED else None,
    )
    return plain(well_formed(page))


def _svg_url(svg: str) -> str:
    """As an image, a figure can run nothing, and its ids cannot clash with another's."""
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
