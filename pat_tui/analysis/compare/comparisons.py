"""Differences between groups, with intervals that allow for how many there are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from pat_tui.analysis.compare.matches import Kind, Match, Series, Unit
from pat_tui.analysis.stats.curves import Estimate, estimate, signed
from pat_tui.analysis.stats.groups import Group
from pat_tui.analysis.stats.intervals import DRAWS, TAIL, Draws, Sampler, percentile
from pat_tui.analysis.stats.normal import expected_normal_max
from pat_tui.analysis.stats.score_pool import LARGEST, Floats

Outcome = Literal["better", "worse", "unclear"]

FEWEST_FOR_INTERVAL = 3
FEWEST_FOR_VERDICT = 5  # in simulations, fewer let false verdicts into about a tenth of reports


@dataclass(frozen=True)
class Comparison:
    """`group` against `rival`, both by id. `difference` is `value` less `rival_value`.

    `low` and `high` hold for all comparisons together, and with `enough_teams` decide the
    `verdict`. `alone` is the narrower interval for one that was chosen before seeing the data.
    """

    kind: Kind
    task: str | None
    label: str | None
    team_size: int
    group: int
    rival: int
    rival_team_size: int
    unit: Unit
    budget: float
    n: float
    rival_n: float
    value: float
    rival_value: float
    difference: float
    low: float | None
    high: float | None
    verdict: Outcome
    enough_teams: bool
    alone: Estimate
    relative_gain: float | None
    normal_difference: float | None
    assumes_no_long_tail: bool

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.difference, self.low, self.high)

    @property
    def winner(self) -> int | None:
        return {"better": self.group, "worse": self.rival}.get(self.verdict)

    def within(self, series: Series) -> bool:
        return self.kind != "baseline" and {self.group, self.rival} <= series.ids


@dataclass(frozen=True)
class BestSize:
    """The size with the best estimate at a budget. `contenders` have not been shown worse."""

    task: str | None
    setting: str
    agents: int
    team_size: int
    group: int
    best: Estimate
    contenders: tuple[int, ...]


def compare(matches: Sequence[Match]) -> list[Comparison]:
    """Those at equal agents are a family of their own, so that prices cannot sway them."""
    families = {True: _Family(), False: _Family()}
    samplers = _Samplers()
    spreads = [families[m.unit == "agents"].add(samplers.difference(m)) for m in matches]
    return [
        _comparison(match, spread, families[match.unit == "agents"])
        for match, spread in zip(matches, spreads, strict=True)
    ]


def relative_gain(sign: float, value: float, reference: float) -> float | None:
    """Positive if `value` is the better. There is none against a reference of zero."""
    gain = sign * (value - reference) / abs(reference) if reference else None
    return gain + 0.0 if gain is not None and abs(gain) <= LARGEST else None


def best_sizes(series: Series, comparisons: Sequence[Comparison]) -> list[BestSize]:
    beaten = {
        (c.budget, c.winner, c.group if c.winner == c.rival else c.rival)
        for c in comparisons
        if c.unit == "agents" and c.within(series) and c.winner is not None
    }
    found = []
    for agents in series.budgets:
        # A size with too few teams for the budget may be the best even with those that it has.
        fitting = [group for group in series.measured if agents % group.team_size == 0]
        entrants = [(group, min(group.samples, agents // group.team_size)) for group in fitting]
        if sum(n * group.team_size == agents for group, n in entrants) < 2:
            continue
        leader, n = max(entrants, key=lambda entrant: entrant[0].pool.best(entrant[1]))
        rest = (g for g, _ in entrants if g is not leader)
        contenders = tuple(g.team_size for g in rest if (agents, leader.id, g.id) not in beaten)
        place = (series.task, series.setting, agents, leader.team_size, leader.id)
        found.append(BestSize(*place, estimate(leader.pool, n), contenders))
    return found


@dataclass(frozen=True)
class _Spread:
    """The means and standard deviations of a difference's lower and upper draws."""

    means: Floats
    sds: Floats
    alone: tuple[float, float]


class _Family:
    """A sup-t band: each interval is stretched by as many of its own standard deviations as it
    takes for 95% of draws to stay inside all of them at once, on each side."""

    def __init__(self) -> None:
        self._furthest = np.full((2, DRAWS), -np.inf)

    def add(self, draws: Draws | None) -> _Spread | None:
        if draws is None:
            return None
        both = np.array(draws)
        means = both.mean(axis=1)
        away = both - means[:, None]
        scale = away.max() or 1.0  # the squares of tiny scores would vanish
        sds = scale * np.sqrt(np.square(away / scale).mean(axis=1))
        outward = away / (np.where(sds > 0, sds, np.inf) * [-1, 1])[:, None]
        np.maximum(self._furthest, outward, out=self._furthest)
        return _Spread(means, sds, draws.bounds())

    def bounds(self, spread: _Spread) -> tuple[float, float]:
        """Once every member has been added."""
        low, high = spread.means + spread.sds * self._stretch
        return min(float(low), spread.alone[0]), max(float(high), spread.alone[1])

    @cached_property
    def _stretch(self) -> tuple[float, float]:
        down, up = (percentile(side, 1 - TAIL) for side in self._furthest)
        return -down, up


class _Samplers:
    """Keeps a group's draws while its task lasts. They are the same whenever they are made."""

    def __init__(self) -> None:
        self._task: str | None = None
        self._kept: dict[tuple[int, float], Sampler] = {}

    def difference(self, match: Match) -> Draws | None:
        group, rival = match.group, match.rival
        if min(group.samples, rival.samples) < FEWEST_FOR_INTERVAL:
            return None
        if group.task != self._task:
            self._task, self._kept = group.task, {}
        if not (reach := float(np.ptp(np.concatenate((group.pool.values, rival.pool.values))))):
            return None
        own, other = self._of(group, reach).at(match.n), self._of(rival, reach).at(match.rival_n)
        return Draws(own.lower - other.upper, own.upper - other.lower)

    def _of(self, group: Group, reach: float) -> Sampler:
        # Equal scores say nothing of how far an unseen one might lie. The other group does.
        key = (group.id, group.pool.sd or reach)
        if key not in self._kept:
            self._kept[key] = Sampler(group.pool, stream=group.id + 1, pad=key[1])
        return self._kept[key]


def _comparison(match: Match, spread: _Spread | None, family: _Family) -> Comparison:
    group, rival, sign = match.group, match.rival, match.group.pool.sign
    own, other = group.pool.best(match.n), rival.pool.best(match.rival_n)
    bounds = family.bounds(spread) if spread else None
    enough = min(group.samples, rival.samples) >= FEWEST_FOR_VERDICT
    verdict: Outcome = "unclear"
    if enough and bounds and min(*bounds, own - other) > 0:
        verdict = "better"
    elif enough and bounds and max(*bounds, own - other) < 0:
        verdict = "worse"
    difference = signed(sign, own - other, bounds)
    return Comparison(
        kind=match.kind,
        task=group.task,
        label=group.label,
        team_size=group.team_size,
        group=group.id,
        rival=rival.id,
        rival_team_size=rival.team_size,
        unit=match.unit,
        budget=match.budget,
        n=match.n,
        rival_n=match.rival_n,
        value=sign * own + 0.0,
        rival_value=sign * other + 0.0,
        difference=difference.value,
        low=difference.low,
        high=difference.high,
        verdict=verdict,
        enough_teams=enough,
        alone=signed(sign, own - other, spread.alone if spread else None),
        relative_gain=relative_gain(1, own, other),
        normal_difference=_normal_difference(match),
        assumes_no_long_tail=match.n > group.samples / 10 or match.rival_n > rival.samples / 10,
    )


def _normal_difference(match: Match) -> float | None:
    sides = ((match.group.pool, match.n), (match.rival.pool, match.rival_n))
    if match.unit != "agents" or any(len(pool) < 2 or pool.ties is not None for pool, _ in sides):
        return None
    own, other = (pool.best(1) + pool.sd * expected_normal_max(int(n)) for pool, n in sides)
    return match.group.pool.sign * (own - other) + 0.0
