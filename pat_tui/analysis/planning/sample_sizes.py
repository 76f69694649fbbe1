"""How many teams of each size a sweep needs before its report tells them apart."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from pat_tui.analysis.compare.comparisons import FEWEST_FOR_VERDICT, compare
from pat_tui.analysis.data.team_curves import TeamCurve
from pat_tui.analysis.planning.candidates import MOST_UNKNOWN, horizon_of
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.analysis.planning.power import matches_of, verdict_chances
from pat_tui.analysis.planning.schedule import Allowance, Pace, budget_option
from pat_tui.analysis.planning.score_grid import score_grid
from pat_tui.analysis.stats.curves import Estimate
from pat_tui.analysis.stats.score_pool import Floats, sign_of
from pat_tui.domain import limits

POWER = 0.8
MOST_SIZES = 6
FEWEST_TO_COMPARE = 3

_TEAMS_TRIED = (5, 6, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 140, 200, 300, 500)


@dataclass(frozen=True)
class SweepSize:
    """A sweep with `agents` for each team size, and the `chance` that it gives a pair's verdict."""

    agents: int
    teams: int
    rival_teams: int
    chance: float
    spent: float
    hours: float | None
    options: str


@dataclass(frozen=True)
class SizePair:
    """`gap` is the pilot's difference at the fewest equal agents, if it has enough teams for that.

    `needed` is None if no sweep of up to `limits.AGENTS` agents a size is enough, and `at_budget`
    if the allowance does not buy a team of every size.
    """

    team_size: int
    rival_team_size: int
    gap: Estimate | None
    gap_is_clear: bool
    needed: SweepSize | None
    at_budget: SweepSize | None


@dataclass(frozen=True)
class ComparisonPlan:
    """Each size against the smallest, in one sweep of all sizes with `per_agent` for each agent."""

    team_sizes: tuple[int, ...]
    per_agent: float
    power: float
    pairs: tuple[SizePair, ...]


def plan_comparison(
    by_size: Mapping[int, Sequence[TeamCurve]],
    pilot: Pilot,
    allowance: Allowance,
    pace: Pace | None,
) -> ComparisonPlan | None:
    """None unless two sizes have enough teams that are known to the same point."""
    enough = [size for size in sorted(by_size) if len(by_size[size]) >= FEWEST_TO_COMPARE]
    sizes = enough[:MOST_SIZES]
    if len(sizes) < 2 or not (read := _at_common_point({k: by_size[k] for k in sizes}, pilot)):
        return None
    per_agent, scores = read
    chances = cache(partial(verdict_chances, scores))
    step = math.lcm(*sizes) if math.lcm(*sizes) <= limits.AGENTS / 2 else sizes[-1]

    def sweep(size: int, agents: int) -> SweepSize:
        spent = sum(agents // each * each for each in sizes) * per_agent
        hours = max(spent / pace.machine, per_agent / pace.agent) / 3600 if pace else None
        options = f"--team-sizes {','.join(map(str, sizes))} --agents {agents} "
        options += budget_option(per_agent, pilot.unit)
        chance = chances(agents)[size]
        return SweepSize(agents, agents // size, agents // sizes[0], chance, spent, hours, options)

    affordable = int(min(allowance.total / (per_agent * len(sizes)), limits.AGENTS)) // step * step
    if per_agent > allowance.per_agent(1):
        affordable = 0
    pairs = []
    for size in sizes[1:]:
        counts = (*(size * teams for teams in _TEAMS_TRIED), limits.AGENTS // step * step)
        tried = sorted({math.ceil(agents / step) * step for agents in counts})
        sweeps = (sweep(size, n) for n in tried if FEWEST_FOR_VERDICT * size <= n <= limits.AGENTS)
        needed = next((each for each in sweeps if each.chance >= POWER), None)
        gap = _gap({each: scores[each] for each in (sizes[0], size)}, pilot)
        clear = gap is not None and np.sign(gap.low or 0) * np.sign(gap.high or 0) > 0
        at_budget = sweep(size, affordable) if affordable else None
        pairs.append(SizePair(size, sizes[0], gap, bool(clear), needed, at_budget))
    return ComparisonPlan(tuple(sizes), per_agent, POWER, tuple(pairs))


def _at_common_point(
    by_size: Mapping[int, Sequence[TeamCurve]], pilot: Pilot
) -> tuple[float, dict[int, Floats]] | None:
    """The longest budget to which every size is known, and their scores there."""
    last = min(horizon_of(curves, pilot) for curves in by_size.values())
    if pilot.at_deadline:
        by_size = {size: [c for c in own if c.end == last] for size, own in by_size.items()}
        if min(map(len, by_size.values())) < FEWEST_TO_COMPARE:
            return None
    ends = [curve.end for curves in by_size.values() for curve in curves]
    earlier = np.quantile(ends, np.linspace(0, 1, 21), method="lower")
    points = sorted({last, *(min(last, math.floor(end)) for end in earlier)} - {0})
    if not points:
        return None
    grids = {size: score_grid(curves, points, pilot) for size, curves in by_size.items()}
    for row, point in reversed(list(enumerate(points))):
        if all(1 - grid.known[row].mean() <= MOST_UNKNOWN for grid in grids.values()):
            return point, {size: grid.results(point) for size, grid in grids.items()}
    return None


def _gap(scores: Mapping[int, Floats], pilot: Pilot) -> Estimate | None:
    """The larger size's expected best, less the smaller's."""
    sign = sign_of(pilot.direction)
    matches = matches_of({k: (sign * own).tolist() for k, own in scores.items()}, pilot.direction)
    if not matches:
        return None
    (first,) = compare([min(matches, key=lambda match: match.budget)])
    if first.team_size == max(scores):
        return first.alone
    value, low, high = first.alone.parts
    return Estimate(-value, high and -high, low and -low)
