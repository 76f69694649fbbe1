"""Tables of comparisons, and which of them to show first."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from pat_tui.analysis.compare.comparisons import FEWEST_FOR_INTERVAL, FEWEST_FOR_VERDICT, Comparison
from pat_tui.analysis.render.table import NONE, ReportTable
from pat_tui.analysis.render.wording import amount, span


def verdict_table(
    title: str, shown: Sequence[Comparison], every: Sequence[Comparison], note: str = ""
) -> ReportTable:
    if not all(c.enough_teams for c in shown):
        note += f" An interval takes {FEWEST_FOR_INTERVAL} teams a side,"
        note += f" and a verdict {FEWEST_FOR_VERDICT}."
    header = ("Size", "At equal", "Difference", "Gain", "Verdict")
    all_rows = list(map(_row, every)) if len(every) > len(shown) else []
    return ReportTable(title, header, list(map(_row, shown)), note.strip(), all_rows)


def selected(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """For each pair and unit, the largest budget, and the largest that has a verdict."""
    ladders: dict[tuple[int, int, str, str], list[Comparison]] = defaultdict(list)
    for c in comparisons:
        ladders[c.group, c.rival, c.kind, c.unit].append(c)
    chosen: list[Comparison] = []
    for rungs in ladders.values():
        decided = [c for c in rungs if c.winner is not None]
        chosen += dict.fromkeys([*decided[-1:], rungs[-1]])
    return chosen


def highlights(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Every size at equal agents, the most promising at equal costs, and the biggest team."""
    by_agents = selected(c for c in comparisons if c.unit == "agents")
    solo = [c for c in by_agents if c.kind == "solo"]
    big = [c for c in by_agents if c.kind == "big_team"]
    biggest = max((c.rival_team_size for c in big), default=0)
    leader = max(solo, key=_promise, default=None)
    costs = selected(
        c
        for c in comparisons
        if leader and (c.group, c.rival) == (leader.group, leader.rival) and c.unit != "agents"
    )
    last = {c.unit: c for c in sorted(costs, key=lambda c: c.winner is not None)}
    return [*solo, *last.values(), *(c for c in big if c.rival_team_size == biggest)]


def _promise(c: Comparison) -> tuple[bool, bool, float, float]:
    return c.verdict == "better", c.enough_teams, c.budget, c.relative_gain or 0


def _row(c: Comparison) -> list[str]:
    undecided = "cannot tell" if c.enough_teams else "too few teams"
    return [
        f"{c.team_size}" if c.kind == "solo" else f"{c.team_size} v {c.rival_team_size}",
        amount(c.budget, c.unit),
        span(c.estimate, signed=True),
        NONE if c.relative_gain is None else f"{c.relative_gain:+z.1%}",
        undecided if c.verdict == "unclear" else c.verdict,
    ]
