"""How many more teams would help, when the data cannot tell yet."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.analysis.compare.comparisons import FEWEST_FOR_VERDICT, Comparison
from pat_tui.analysis.render.wording import amount, listed
from pat_tui.analysis.stats.groups import Group
from pat_tui.domain.units import plural

_ENOUGH_TO_START = 10
_LEAST_GROWTH, _MOST_GROWTH, _TO_HALVE = 1.5, 20.0, 4.0


@dataclass(frozen=True)
class MoreTeams:
    group: int
    team_size: int
    teams: int


@dataclass(frozen=True)
class Advice:
    sentence: str = ""
    more_teams: tuple[MoreTeams, ...] = ()


def advice_to_settle(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> Advice:
    """How many more teams might settle the comparison that is nearest to a verdict."""
    measured = [c for c in comparisons if c.enough_teams and c.low is not None]
    nearest = min(measured or comparisons, key=_growth)
    pair = (groups[nearest.group], groups[nearest.rival])
    if not nearest.enough_teams:
        samples = "samples" if any(group.strategy for group in pair) else "teams"
        words, more = _shortfall([(group, _ENOUGH_TO_START) for group in pair])
        return Advice(f"A verdict takes {FEWEST_FOR_VERDICT} {samples} a side; try {words}.", more)
    growth = _growth(nearest)
    if not measured:
        growth, outcome = 2.0, "might show a difference, as all scores so far are equal"
    elif growth > _MOST_GROWTH:
        growth, outcome = _TO_HALVE, "would halve the uncertainty, which dwarfs the gap seen so far"
    else:
        at = amount(nearest.budget, nearest.unit)
        outcome = f"might settle it at {at}, if the gap seen so far is real"
    words, more = _shortfall([(group, math.ceil(group.samples * growth)) for group in pair])
    return Advice(f"Roughly {words} {outcome}.", more)


def advice_to_compare(groups: Sequence[Group]) -> Advice:
    """For sizes with no budget in common: enough teams for one, and for a verdict."""
    agents = math.lcm(*(group.team_size for group in groups))
    words, more = _shortfall([(g, max(FEWEST_FOR_VERDICT, agents // g.team_size)) for g in groups])
    return Advice(f"It takes at least {words}.", more)


def _growth(c: Comparison) -> float:
    """How many times as many teams would make the interval exclude zero (square-root law)."""
    bound = c.low if c.difference > 0 else c.high
    if bound is None or not c.difference:
        return math.inf
    return max(_LEAST_GROWTH, min(abs((c.difference - bound) / c.difference), 1e6) ** 2)


def _shortfall(wanted: Sequence[tuple[Group, int]]) -> tuple[str, tuple[MoreTeams, ...]]:
    """How many teams each group lacks of the number wanted, in words and as values."""
    sizes_repeat = len({group.team_size for group, _ in wanted}) < len(wanted)
    lacking = [(group, n - group.samples) for group, n in wanted if n > group.samples]

    def phrase(group: Group, n: int) -> str:
        if group.strategy:
            return f"{plural(n, 'more run')} of {group.name}"
        size = group.team_size
        teams = plural(n, "more solo agent") if size == 1 else f"{plural(n, 'more team')} of {size}"
        return teams + (f" ({group.setting})" if sizes_repeat and group.setting else "")

    more = tuple(MoreTeams(group.id, group.team_size, n) for group, n in lacking)
    return listed([phrase(group, n) for group, n in lacking]), more
