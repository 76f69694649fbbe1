"""The section about one task and setting, which the terminal and the page both show."""

from collections.abc import Sequence

from pat_tui.analysis.compare.comparisons import Comparison
from pat_tui.analysis.compare.matches import Kind, Series
from pat_tui.analysis.data.outcomes import COST_UNITS, EARLIER, END
from pat_tui.analysis.render.comparison_tables import highlights, selected, verdict_table
from pat_tui.analysis.render.table import NONE, ReportTable
from pat_tui.analysis.render.wording import (
    UNITS,
    listed,
    number,
    percent,
    percent_span,
    short,
    span,
)
from pat_tui.analysis.reports import Report
from pat_tui.analysis.stats.curves import Estimate, estimate
from pat_tui.analysis.stats.groups import Group
from pat_tui.analysis.stats.normal import FEWEST_TO_TEST, Prediction
from pat_tui.domain.verdict import Direction

_BRIEF_BUDGETS = 5


def heading(series: Series) -> str:
    return ": ".join(filter(None, (short(series.task or "Scores"), series.setting)))


def description(report: Report, series: Series) -> str:
    """What its numbers are."""
    group = series.groups[0]
    better = "Higher" if group.direction is Direction.MAXIMIZE else "Lower"
    parts = [f"{better} is better."]
    if report.metric:
        parts.append(f"Values are {short(report.metric)} of the winners by score.")
    if conditions := group.cohort.conditions:
        parts.append(f"Model {short(group.model or '')}; {conditions.budget} for each agent.")
    if group.read_at != END:
        parts.append(f"Read at {group.read_at}.")
    return " ".join(parts)


def series_tables(report: Report, series: Series, *, brief: bool) -> list[ReportTable]:
    """A `brief` one has only a few budgets. Tables with nothing to say are left out."""
    comparisons, groups = [c for c in report.comparisons if c.within(series)], series.measured
    shown = highlights(comparisons) if brief else selected(comparisons)
    tables = [
        _means(series.groups),
        _bests(groups),
        *([] if brief else [_curves(series)]),
        _against("Teams against solo agents", "solo", shown, comparisons),
        _against("Teams against one big team", "big_team", shown, comparisons),
        _best_sizes(report, series, brief),
        _shape(groups),
        *([] if brief else [_beyond(groups)]),
        _progress(groups),
        _held_out(groups),
        _costs(groups),
        _forum(groups),
    ]
    return [table for table in tables if table.rows]


def _against(
    title: str, kind: Kind, shown: Sequence[Comparison], every: Sequence[Comparison]
) -> ReportTable:
    shown, every = ([c for c in comparisons if c.kind == kind] for comparisons in (shown, every))
    return verdict_table(title, shown, every)


def _means(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [
            *(f"{count:,}" for count in (g.team_size, g.samples, g.failures, g.left_out)),
            span(g.expected_best[0].estimate) if g.samples else NONE,
        ]
        for g in groups
    ]
    return ReportTable("One team", ("Size", "Teams", "Failed", "Left out", "Mean"), rows)


def _bests(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [f"{group.team_size:,}", f"{point.agents:,}", span(point.estimate), span(point.gain)]
        for group in groups
        for point in group.expected_best[-1:]
    ]
    header = ("Size", "Agents", "Expected best", "Variance gain")
    return ReportTable("The best of all teams: the mean plus the variance gain", header, rows)


def _curves(series: Series) -> ReportTable:
    def cell(group: Group, agents: int) -> str:
        n, rest = divmod(agents, group.team_size)
        return NONE if rest or n > group.samples else span(estimate(group.pool, n))

    groups = series.measured
    rows = [[f"{b:,}", *(cell(group, b) for group in groups)] for b in series.budgets]
    header = ("Agents", *(group.name_within(series.setting) for group in groups))
    return ReportTable("Expected best by budget", header, [r for r in rows if set(r[1:]) != {NONE}])


def _best_sizes(report: Report, series: Series, brief: bool) -> ReportTable:
    place = (series.task, series.setting)
    bests = [b for b in report.best_sizes if (b.task, b.setting) == place and b.group in series.ids]
    if brief and len(bests) > _BRIEF_BUDGETS:
        step = (len(bests) - 1) / (_BRIEF_BUDGETS - 1)
        bests = [bests[round(step * index)] for index in range(_BRIEF_BUDGETS)]
    rows = [
        [
            f"{b.agents:,}",
            f"{b.team_size:,}",
            span(b.best),
            listed([*map(str, b.contenders)]) or "none",
        ]
        for b in bests
    ]
    header = ("Agents", "Size", "Expected best", "Sizes not shown worse")
    return ReportTable("Best team size for each budget, by the estimates", header, rows)


def _shape(groups: Sequence[Group]) -> ReportTable:
    rows = []
    for group in groups:
        if model := group.normal:
            half = next(p for p in group.expected_best if p.n == group.samples // 2)
            whole = next(p for p in model.predictions if p.n == group.samples)
            fit = model.fit + ("" if model.p_value is None else f" (p={model.p_value:.2g})")
            share = percent_span(half.saturation) if half.saturation and half.n > 1 else NONE
            rows.append([f"{group.team_size:,}", share, _predicted(whole), fit])
    fits = {group.normal.fit for group in groups if group.normal}
    notes = {
        "rejected": "Do not trust the normal model where its fit is rejected.",
        "untested": f"The test of fit takes {FEWEST_TO_TEST} teams.",
    }
    return ReportTable(
        "Saturation (the gain that half the teams reach), and the normal model's best",
        ("Size", "Saturation", "Normal model", "Fit"),
        rows,
        " ".join(note for fit, note in notes.items() if fit in fits),
    )


def _beyond(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [f"{group.team_size:,}", f"{prediction.agents:,}", _predicted(prediction)]
        for group in groups
        for prediction in (group.normal.predictions if group.normal else ())
        if prediction.extrapolated
    ]
    return ReportTable(
        "Extrapolated by the normal model",
        ("Size", "Agents", "Extrapolated best"),
        rows,
        "These are not measurements. They hold only if the scores stay normal far into the tail.",
    )


def _predicted(prediction: Prediction) -> str:
    return span(Estimate(prediction.value, prediction.low, prediction.high))


def _progress(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [f"{group.team_size:,}", *(span(stage.mean) for stage in group.progress[:-1])]
        for group in groups
        if len(group.progress) > len(EARLIER)
    ]
    header = ("Size", *(f"{percent(share)} of the way" for share in EARLIER))
    return ReportTable("Mean score earlier in the budget", header, rows)


def _held_out(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [f"{group.team_size:,}", short(m.name), f"{m.samples:,}", span(m.mean), span(m.best)]
        for group in groups
        for m in group.metrics
    ]
    header = ("Size", "Metric", "Teams", "One team", "Winner of all")
    return ReportTable("Held-out metrics of the winners by score", header, rows)


def _costs(groups: Sequence[Group]) -> ReportTable:
    units = [unit for unit in COST_UNITS if any(group.cost.of(unit) for group in groups)]
    rows = [
        [f"{g.team_size:,}", *(number(c) if (c := g.cost.of(u)) else "unknown" for u in units)]
        for g in groups
    ]
    notes = []
    if "gpu_seconds" not in units and any(group.model for group in groups):
        notes.append("GPU time was not measured.")
    if "token_dollars" not in units and any(group.model for group in groups):
        notes.append("This model's tokens have no price; --prices gives one.")
    header = ("Size", *(UNITS[unit][0].upper() + UNITS[unit][1:] for unit in units))
    return ReportTable("Mean cost of a team", header, rows if units else [], " ".join(notes))


def _forum(groups: Sequence[Group]) -> ReportTable:
    rows = [
        [
            f"{group.team_size:,}",
            *(f"{count:,}" for count in (use.posts, use.reads)),
            *(f"{count:,} of {use.agents:,}" for count in (use.agents_posting, use.agents_reading)),
            f"{use.silent_teams:,} of {group.samples:,}",
        ]
        for group in groups
        if (use := group.forum)
    ]
    header = ("Size", "Posts", "Reads", "Agents posting", "Agents reading", "Silent teams")
    return ReportTable("Forum use", header, rows)
