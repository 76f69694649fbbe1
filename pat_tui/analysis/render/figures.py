"""The page's figures. Importing this imports matplotlib, which is slow."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.ticker import PercentFormatter

from pat_tui.analysis.compare.comparisons import Comparison
from pat_tui.analysis.compare.matches import Series, price_of
from pat_tui.analysis.render import drawing
from pat_tui.analysis.render.drawing import SvgFigure, draw_band, draw_bars, log_x, panels, to_svg
from pat_tui.analysis.render.wording import UNITS, on_task, size_name
from pat_tui.analysis.reports import Report
from pat_tui.analysis.stats.curves import Estimate
from pat_tui.analysis.stats.groups import Group, measured_units
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Direction

_COST_LABELS = {
    "tokens": "Generated tokens",
    "gpu_seconds": "GPU-seconds",
    "gpu_dollars": "Dollars, by GPU time",
    "token_dollars": "Dollars, by tokens",
    "dollars": "Dollars",
}
_MOST_PANELS = 9
_MOST_BASELINE_TASKS = 12


@drawing.figure_style()
def series_figures(report: Report, series: Series) -> list[SvgFigure]:
    if not (groups := [replace(g, name=g.name_within(series.setting)) for g in series.measured]):
        return []
    quantity = _quantity(report, groups[0])
    against_solo = [c for c in report.comparisons if c.kind == "solo" and c.within(series)]
    figures = [
        _curves(groups, quantity),
        _differences(groups, [c for c in against_solo if c.unit == "agents"]),
        _mean_and_gain(groups, quantity),
        _by_cost(groups, quantity, against_baseline=False),
        _normal(groups, quantity),
        _progress(groups),
    ]
    return [figure for figure in figures if figure]


@drawing.figure_style()
def overview_figures(report: Report) -> list[SvgFigure]:
    compared: dict[str | None, set[int]] = defaultdict(set)
    for c in (c for c in report.comparisons if c.kind == "baseline"):
        compared[c.task] |= {c.group, c.rival}
    figures = [_across_tasks(report)]
    for ids in list(compared.values())[:_MOST_BASELINE_TASKS]:
        groups = [report.groups[index] for index in sorted(ids)]
        figures.append(_by_cost(groups, _quantity(report, groups[0]), against_baseline=True))
    return [figure for figure in figures if figure]


def _quantity(report: Report, group: Group) -> str:
    """What the y axis measures: the score, or the chosen metric."""
    return one_line(report.metric or "score", 24) + _direction_note(group)


def _direction_note(group: Group) -> str:
    return "\n(lower is better)" if group.direction is Direction.MINIMIZE else ""


def _curve(group: Group, team_cost: float) -> drawing.Points:
    return [(point.n * team_cost, point.estimate) for point in group.expected_best]


def _curves(groups: Sequence[Group], quantity: str) -> SvgFigure:
    figure, (axes,) = panels(1, f"Expected best {quantity}")
    for index, group in enumerate(groups):
        draw_band(axes, index, _curve(group, group.team_size), group.name)
    log_x(axes, "Agents")
    caption = "The exact expected best at equal agents, with 90% intervals for each point."
    return to_svg(figure, "expected-best", caption)


def _differences(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> SvgFigure | None:
    if not comparisons:
        return None
    figure, (axes,) = panels(1, f"Difference from solo agents{_direction_note(groups[0])}")
    axes.axhline(0, color="#333333", linewidth=0.8)
    for index, group in enumerate(groups):
        shift = 1.035 ** (index - len(groups) / 2)  # so that bars at one budget stand apart
        if points := [(c.budget * shift, c.estimate) for c in comparisons if c.group == group.id]:
            draw_bars(axes, index, points, group.name)
    log_x(axes, "Agents")
    caption = (
        "Teams against as many solo agents. The 90% intervals are simultaneous: they allow for "
        "the number of comparisons."
    )
    return to_svg(figure, "against-solo", caption)


def _mean_and_gain(groups: Sequence[Group], quantity: str) -> SvgFigure | None:
    if all(group.samples < 2 for group in groups):
        return None
    figure, (means, gains) = panels(2, f"Mean {quantity}", share_y=False)
    for index, group in enumerate(groups):
        draw_bars(means, index, [(index, group.expected_best[0].estimate)], group.name)
        draw_band(gains, index, [(p.agents, p.gain) for p in group.expected_best], group.name)
    means.set_xticks(range(len(groups)), [str(group.team_size) for group in groups])
    means.set(xlabel="Team size", xlim=(-0.6, len(groups) - 0.4))
    log_x(gains, "Agents")
    gains.set_ylabel("Variance gain")
    caption = "The expected best is one team's mean (left) plus the gain from choosing (right)."
    return to_svg(figure, "mean-and-gain", caption)


def _by_cost(groups: Sequence[Group], quantity: str, *, against_baseline: bool) -> SvgFigure | None:
    if not (units := measured_units(groups)):
        return None
    figure, grid = panels(len(units), f"Expected best {quantity}")
    for axes, unit in zip(grid, units, strict=True):
        for index, group in enumerate(groups):
            if price := price_of(group, unit, substitute=against_baseline):
                draw_band(axes, index, _curve(group, price), group.name)
        log_x(axes, _COST_LABELS[unit])
    where = on_task(groups[0].task) if against_baseline else ""
    measures = ", ".join(UNITS[unit] for unit in units)
    caption = f"The expected best{where} by the teams' mean cost: {measures}."
    return to_svg(figure, "against-baseline" if against_baseline else "at-equal-cost", caption)


def _normal(groups: Sequence[Group], quantity: str) -> SvgFigure | None:
    modelled = [(i, g, g.normal) for i, g in enumerate(groups) if g.normal][:_MOST_PANELS]
    if not modelled:
        return None
    figure, grid = panels(len(modelled), f"Expected best {quantity}")
    for axes, (index, group, model) in zip(grid, modelled, strict=True):
        draw_band(axes, index, _curve(group, group.team_size), "_data")  # _ hides it in the legend
        within = [p for p in model.predictions if not p.extrapolated]
        beyond = model.predictions[len(within) - 1 :]
        for part, dashes, label in ((within, "-", "normal model"), (beyond, ":", "extrapolated")):
            if len(part) > 1:
                x, y = [p.agents for p in part], [p.value for p in part]
                axes.plot(x, y, dashes, color="#888888", linewidth=1.2, label=label)
        axes.set_title(f"{size_name(group.team_size).capitalize()}: {model.fit}")
        log_x(axes, "Agents")
    caption = "The normal model beside the data (markers), with the result of its test of fit."
    return to_svg(figure, "normal-model", caption)


def _progress(groups: Sequence[Group]) -> SvgFigure | None:
    if not any(group.progress for group in groups):
        return None
    figure, (axes,) = panels(1, "Mean score of one team")
    for index, group in enumerate(groups):
        if points := [(stage.share, stage.mean) for stage in group.progress]:
            draw_band(axes, index, points, group.name)
    axes.set(xlabel="Share of the budget that is reported", xticks=[0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = "One team's mean score on the way through its budget, with 90% intervals."
    return to_svg(figure, "progress", caption)


def _across_tasks(report: Report) -> SvgFigure | None:
    lines: dict[str, list[tuple[float, Estimate]]] = defaultdict(list)
    for entry in report.across_tasks:
        if entry.tally.mean_gain:
            name = ", ".join(filter(None, (size_name(entry.team_size), entry.setting)))
            lines[name].append((entry.agents, entry.tally.mean_gain))
    if not lines:
        return None
    figure, (axes,) = panels(1, "Mean gain over solo agents")
    axes.axhline(0, color="#333333", linewidth=0.8)
    for index, (name, points) in enumerate(lines.items(), start=1):
        draw_band(axes, index, points, name)
    log_x(axes, "Agents")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    caption = "The mean relative gain across tasks, with 90% intervals that take them as a sample."
    return to_svg(figure, "across-tasks", caption)
