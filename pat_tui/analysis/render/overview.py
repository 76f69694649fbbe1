"""The parts of a report that are about all its tasks at once."""

from collections import defaultdict
from collections.abc import Iterator

from pat_tui.analysis.compare.across_tasks import AcrossTasks
from pat_tui.analysis.compare.comparisons import Comparison
from pat_tui.analysis.data.prices import PriceInUse
from pat_tui.analysis.render.comparison_tables import selected, verdict_table
from pat_tui.analysis.render.table import NONE, ReportTable
from pat_tui.analysis.render.wording import listed, percent_span, short
from pat_tui.analysis.reports import LeftOut, Report
from pat_tui.domain.text import one_line
from pat_tui.domain.units import plural

READING_GUIDE = (
    "Ranges are 90% intervals. Those of differences are widened for the number of "
    "comparisons. For more than a tenth of a pool's teams, an interval assumes no long tail."
)


def overview_tables(report: Report, *, brief: bool) -> list[ReportTable]:
    tables = [*_baseline(report, brief), *_across(report)]
    return [table for table in tables if table.rows]


def absence_lines(report: Report, most: int) -> list[str]:
    """Each names at most `most` teams."""

    def line(entry: LeftOut) -> str:
        group = report.groups[entry.group]
        count = f"{plural(len(entry.teams), 'team')} of size {group.team_size}"
        reason = one_line(entry.reason, 300)
        return f"{short(entry.source)}, {count} ({listed(entry.teams, most)}): {reason}"

    return [line(entry) for entry in report.left_out]


def price_lines(report: Report) -> list[str]:
    def line(price: PriceInUse) -> str:
        whose = "the paper's price; --prices sets yours" if price.default else "your price"
        if price.stored:
            whose = "the price stored with the run; --prices sets another"
        if rates := price.per_million_tokens:
            model = short(price.model or "")
            return f"{model}: {rates} a million input / cached / output tokens ({whose})."
        return f"${price.gpu_hour:g} a GPU-hour ({whose})."

    return [line(price) for price in report.prices]


def _baseline(report: Report, brief: bool) -> Iterator[ReportTable]:
    by_title: dict[str, list[Comparison]] = defaultdict(list)
    for c in report.comparisons:
        if c.kind == "baseline":
            own, rival = report.groups[c.group].setting, report.groups[c.rival].setting
            where = f" on {short(c.task)}" if c.task else ""
            by_title[f"{own or 'The rest'} against {rival}{where}"].append(c)
    for title, every in by_title.items():
        priced = [c for c in every if c.unit.endswith("dollars")]
        sides = (report.groups[side] for c in priced for side in (c.group, c.rival))
        mixed = len({group.cost.gpu_dollars is None for group in sides}) > 1
        note = "By GPU time, a side that has none is counted at its other price." if mixed else ""
        yield verdict_table(title, selected(priced if brief and priced else every), every, note)


def _across(report: Report) -> list[ReportTable]:
    def row(entry: AcrossTasks) -> list[str]:
        tally = entry.tally
        mean = percent_span(tally.mean_gain, "+z.1%") if tally.mean_gain else NONE
        if 0 < tally.tasks_with_gain < tally.tasks:
            mean += f" on {tally.tasks_with_gain}"
        counts = (f"{tally.wins} of {tally.tasks}", str(entry.clear_wins), str(entry.clear_losses))
        return [f"{entry.team_size:,}", f"{entry.agents:,}", *counts, mean]

    rows: dict[str, list[list[str]]] = defaultdict(list)
    for entry in report.across_tasks:
        rows[entry.setting].append(row(entry))
    header = ("Size", "Agents", "Ahead on", "Better", "Worse", "Mean gain")
    note = '"Ahead" goes by the estimates alone. "Better" and "worse" count verdicts.'
    return [
        ReportTable(
            ": ".join(filter(None, ("Teams against solo, across tasks", s))), header, own, note
        )
        for s, own in rows.items()
    ]
