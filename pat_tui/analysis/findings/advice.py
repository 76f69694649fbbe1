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
    sentence: str
    more_teams: tuple[MoreTeams, ...] = ()


def to_settle(groups: Sequence[Group], comparisons: Sequence[Comparison]) -> Advice:
    """For whichever of these undecided comparisons is nearest to a verdict."""
    measured = [c for c in comparisons if c.enough_teams and c.low is not None]
    nearest = min(measured or comparisons, key=_growth)
    pair = (groups[nearest.group], groups[nearest.rival])
    if not nearest.enough_teams:
        more = _up_to([(group, _ENOUGH_TO_START) for group in pair])
        return Advice(
            f"A verdict takes {FEWEST_FOR_VERDICT} teams a side; try {_count(more, pair)}.", more
        )
    growth = _growth(nearest)
    if not measured:
        growth, outcome = 2.0, "might show a difference, as all scores so far are equal"
    elif growth > _MOST_GROWTH:
        growth, outcome = _TO_HALVE, "would halve the uncertainty, which dwarfs the gap seen so far"
    else:
        at = amount(nearest.budget, nearest.unit)
        outcome = f"might settle it at {at}, if the gap seen so far is real"
    more = _up_to([(group, math.ceil(group.samples * growth)) for group in pair])
    return Advice(f"Roughly {_count(more, pair)} {outcome}.", more)


def to_compare(groups: Sequence[Group]) -> Advice:
    """For sizes with no budget in common: enough teams for that, and for a verdict."""
    agents = math.lcm(*(group.team_size for group in groups))
    more = _up_to([(group, max(FEWEST_FOR_VERDICT, agents // group.team_size)) for group in groups])
    return Advice(f"It takes at least {_count(more, groups)}.", more)


def _growth(c: Comparison) -> float:
    """How many times the teams would shrink the interval clear of zero, by the square-root law."""
    bound = c.low if c.difference > 0 else c.high
    if bound is None or not c.difference:
        return math.inf
    return max(_LEAST_GROWTH, min(abs((c.difference - bound) / c.difference), 1e6) ** 2)


def _up_to(wanted: Sequence[tuple[Group, int]]) -> tuple[MoreTeams, ...]:
    return tuple(MoreTeams(g.id, g.team_size, n - g.samples) for g, n in wanted if n > g.samples)


def _count(more: Sequence[MoreTeams], groups: Sequence[Group]) -> str:
    alike = len({group.team_size for group in groups}) < len(groups)
    settings = {group.id: f" ({group.setting})" for group in groups if alike and group.setting}

    def phrase(entry: MoreTeams) -> str:
        solo = entry.team_size == 1
        teams = plural(entry.teams, "more solo agent" if solo else "more team")
        return (teams if solo else f"{teams} of {entry.team_size}") + settings.get(entry.group, "")

    return listed([phrase(entry) for entry in more])
