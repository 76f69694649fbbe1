"""The page's figures. Importing this imports matplotlib, which is slow."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pat_tui.analysis.compare.comparisons import Comparison
from pat_tui.analysis.compare.matches import Series, price_of
from pat_tui.analysis.data.outcomes import COST_UNITS, CostUnit
from pat_tui.analysis.render.drawing import Drawing, Pen, finish, house_style, log_x, panels
from pat_tui.analysis.render.wording import UNITS, short, size_name
from pat_tui.analysis.reports import Report
from pat_tui.analysis.stats.curves import Estimate
from pat_tui.analysis.stats.groups import Group
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Direction

_AXES: dict[CostUnit, str] = {
    "tokens": "Generated tokens",
    "gpu_seconds": "GPU-seconds",
    "gpu_dollars": "Dollars, by GPU time",
    "token_dollars": "Dollars, by tokens",
    "dollars": "Dollars",
}
_MOST_PANELS = 9
_MOST_BASELINE_TASKS = 12


def series_figures(report: Report, series: Series) -> list[Drawing]:
    if not (groups := series.measured):
        return []
    groups = [replace(group, name=group.name_within(series.setting)) for group in groups]
    quantity = _quantity(report, groups[0])
    against_solo = [c for c in report.comparisons if c.kind == "solo" and c.within(series)]
    with house_style():
        drawings = [
            _curves(groups, quantity),
            _differences(groups, [c for c in against_solo if c.unit == "agents"]),
            _split(groups, quantity),
            _by_cost(groups, quantity, "at-equal-cost", "", stand_ins=False),
            _normal(groups, quantity),
            _progress(groups),
        ]
    return [drawing for drawing in drawings if drawing]


def overview_figures(report: Report) -> list[Drawing]:
    compared: dict[str | None, set[int]] = {}
    for c in report.comparisons:
        if c.kind == "baseline":
            compared.setdefault(c.task, set()).update((c.group, c.rival))
    with house_style():
        drawings = [_across(report)]
        for task, ids in list(compared.items())[:_MOST_BASELINE_TASKS]:
            groups = [report.groups[index] for index in sorted(ids)]
            quantity, where = _quantity(report, groups[0]), f" on {short(task)}" if task else ""
            drawings.append(_by_cost(groups, quantity, "against-baseline", where, stand_ins=True))
    return [drawing for drawing in drawings if drawing]


def _quantity(report: Report, group: Group) -> str:
    lower = "\n(lower is better)" if group.direction is Direction.MINIMIZE else ""
    return f"Expected best {one_line(report.metric or 'score', 24)}{lower}"


def _draw_curve(axes: Axes, place: int, group: Group, price: float) -> None:
    points = group.expected_best
    Pen(place).band(axes, [p.n * price for p in points], [p.estimate for p in points], group.name)


def _curves(groups: Sequence[Group], quantity: str) -> Drawing:
    figure, (axes,) = panels(1)
    for place, group in enumerate(groups):
        _draw_curve(axes, place, group, group.team_size)
    log_x(axes, "Agents")
    axes.set_ylabel(quantity)
    caption = "The exact expected best at equal agents, with 90% intervals for each point."
    return finish(figure, "expected-best", caption)


def _differences(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> Drawing | None:
    if not comparisons:
        return None
    figure, (axes,) = panels(1)
    axes.axhline(0, color="#333333", linewidth=0.8)
    for place, group in enumerate(groups):
        if own := [c for c in comparisons if c.group == group.id]:
            nudge = 1.035 ** (place - len(groups) / 2)  # so that bars at one budget stand apart
            budgets = [c.budget * nudge for c in own]
            Pen(place).bars(axes, budgets, [c.estimate for c in own], group.name)
    log_x(axes, "Agents")
    lower = "\n(lower is better)" if groups[0].direction is Direction.MINIMIZE else ""
    axes.set_ylabel(f"Difference from solo agents{lower}")
    caption = (
        "Teams against as many solo agents. The 90% intervals are simultaneous: they allow for "
        "the number of comparisons."
    )
    return finish(figure, "against-solo", caption)


def _split(groups: Sequence[Group], quantity: str) -> Drawing | None:
    if all(group.samples < 2 for group in groups):
        return None
    figure, (means, gains) = panels(2, share_y=False)
    for place, group in enumerate(groups):
        points, pen = group.expected_best, Pen(place)
        pen.bars(means, [place], [points[0].estimate], group.name)
        pen.band(gains, [p.agents for p in points], [p.gain for p in points], group.name)
    means.set_xticks(range(len(groups)), [str(group.team_size) for group in groups])
    means.set(xlabel="Team size", xlim=(-0.6, len(groups) - 0.4))
    means.set_ylabel(quantity.replace("Expected best", "Mean", 1))
    log_x(gains, "Agents")
    gains.set_ylabel("Variance gain")
    caption = "The expected best is one team's mean (left) plus the gain from choosing (right)."
    return finish(figure, "mean-and-gain", caption)


def _by_cost(
    groups: Sequence[Group], quantity: str, name: str, where: str, *, stand_ins: bool
) -> Drawing | None:
    units = [unit for unit in COST_UNITS if any(group.cost.of(unit) for group in groups)]
    if not units:
        return None
    figure, grid = panels(len(units))
    for axes, unit in zip(grid, units, strict=True):
        for place, group in enumerate(groups):
            if price := price_of(group, unit, stand_ins=stand_ins):
                _draw_curve(axes, place, group, price)
        log_x(axes, _AXES[unit])
    grid[0].set_ylabel(quantity)
    measures = ", ".join(UNITS[unit] for unit in units)
    return finish(figure, name, f"The expected best{where} by the teams' mean cost: {measures}.")


def _normal(groups: Sequence[Group], quantity: str) -> Drawing | None:
    modelled = [(p, group, group.normal) for p, group in enumerate(groups) if group.normal]
    if not (modelled := modelled[:_MOST_PANELS]):
        return None
    figure, grid = panels(len(modelled))
    for axes, (place, group, model) in zip(grid, modelled, strict=True):
        points = group.expected_best
        Pen(place).band(axes, [p.agents for p in points], [p.estimate for p in points], "_data")
        within = [p for p in model.predictions if not p.extrapolated]
        beyond = model.predictions[len(within) - 1 :]
        for part, dashes, label in ((within, "-", "normal model"), (beyond, ":", "extrapolated")):
            if len(part) > 1:
                x, y = [p.agents for p in part], [p.value for p in part]
                axes.plot(x, y, dashes, color="#888888", linewidth=1.2, label=label)
        axes.set_title(f"{size_name(group.team_size).capitalize()}: {model.fit}")
        log_x(axes, "Agents")
    grid[0].set_ylabel(quantity)
    caption = "The normal model beside the data (markers), with the result of its test of fit."
    return finish(figure, "normal-model", caption)


def _progress(groups: Sequence[Group]) -> Drawing | None:
    if not any(group.progress for group in groups):
        return None
    figure, (axes,) = panels(1)
    for place, group in enumerate(groups):
        if stages := group.progress:
            Pen(place).band(axes, [s.share for s in stages], [s.mean for s in stages], group.name)
    axes.set(xlabel="Share of the budget that is reported", ylabel="Mean score of one team")
    axes.set_xticks([0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    caption = "One team's mean score on the way through its budget, with 90% intervals."
    return finish(figure, "progress", caption)


def _across(report: Report) -> Drawing | None:
    lines: dict[str, list[tuple[int, Estimate]]] = {}
    for entry in report.across_tasks:
        if entry.tally.mean_gain:
            name = ", ".join(filter(None, (size_name(entry.team_size), entry.setting)))
            lines.setdefault(name, []).append((entry.agents, entry.tally.mean_gain))
    if not lines:
        return None
    figure, (axes,) = panels(1)
    axes.axhline(0, color="#333333", linewidth=0.8)
    for place, (name, line) in enumerate(lines.items(), start=1):
        Pen(place).band(axes, [agents for agents, _ in line], [gain for _, gain in line], name)
    log_x(axes, "Agents")
    axes.set_ylabel("Mean gain over solo agents")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    caption = "The mean relative gain across tasks, with 90% intervals that take them as a sample."
    return finish(figure, "across-tasks", caption)
