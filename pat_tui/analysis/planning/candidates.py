"""The schedules worth replaying: those that fit the allowance, and that the curves support."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, product

import numpy as np

from pat_tui.analysis.data.team_curves import TeamCurve
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.analysis.planning.replay import Replay
from pat_tui.analysis.planning.schedule import Allowance, Cut, Schedule
from pat_tui.analysis.planning.score_grid import ScoreGrid, score_grid
from pat_tui.analysis.stats.score_pool import Floats
from pat_tui.domain import limits

FEWEST_TEAMS = 2
MOST_UNKNOWN = 0.2  # the share of a stage's teams that may count at a lower bound

# Shares of the longest budget that is both recorded and affordable.
_ROUNDS_AT = (0.01, 0.02, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5)
_ENDS_AT = (0.1, 0.25, 0.5, 0.75, 1.0)
_PLAIN_AT = (0.001, 0.002, 0.005, *(n / 100 for n in (*range(1, 10), *range(10, 101, 5))))
_LAST_STAGE = (0.15, 0.3, 0.5)  # shares of the allowance
_MOST_ROUNDS = 3
_FEWEST_SURVIVORS = 4  # two in each half
_MOST_PER_AGENT = {"tokens": 10**12, "turns": 10**9, "seconds": 365 * 86400}  # as in `pat run`
_CLEAR = 3.1  # standard errors: a chance of 0.1% each, since dozens of rounds are tried


@dataclass(frozen=True)
class Candidates:
    """One team size's schedules. `FEWEST_TEAMS` of its teams are recorded up to `horizon`."""

    grid: ScoreGrid
    horizon: float
    schedules: tuple[Schedule, ...]


def horizon_of(curves: Iterable[TeamCurve], pilot: Pilot) -> float:
    end = sorted(curve.end for curve in curves)[-FEWEST_TEAMS]
    return _usable(min(end, _MOST_PER_AGENT[pilot.unit]), pilot)


def candidates(
    curves: Sequence[TeamCurve], pilot: Pilot, allowance: Allowance
) -> Candidates | None:
    """For teams of one size. None if the allowance does not reach any score that they recorded."""
    size, horizon = curves[0].team_size, horizon_of(curves, pilot)
    most = _usable(min(horizon, allowance.per_agent(size)), pilot)
    if not most or (pilot.at_deadline and most < horizon):
        return None

    def usable(amounts: Iterable[float]) -> list[float]:
        return sorted({at for each in amounts if 0 < (at := _usable(each, pilot)) <= most})

    ends = _common(curve.end for curve in curves)
    steps = _common(each.spent for curve in curves for each in curve.improvements)
    rounds = usable([*(most * share for share in _ROUNDS_AT), *ends, *steps])
    lasts = usable([*(most * share for share in _ENDS_AT), *ends])
    even = (allowance.per_agent(teams * size) for teams in range(1, 21))
    plain = usable([*(most * share for share in _PLAIN_AT), *even, *rounds, *lasts])
    if pilot.at_deadline:
        rounds, plain = [], [most]
    grid = score_grid(curves, plain, pilot)
    scored = {at for at, row in zip(plain, grid.scores, strict=True) if row.max() > -np.inf}
    replay = Replay(grid, draws=200)

    def supported(schedules: Iterable[Schedule | None]) -> list[Schedule]:
        distinct = dict.fromkeys(s for s in schedules if s and s.per_agent in scored)
        return [each for each in distinct if replay.unknown_share(each) <= MOST_UNKNOWN]

    largest = partial(_largest, limits.AGENTS // size, partial(allowance.covers, turn=pilot.turn))
    fixed = supported(largest(partial(Schedule, team_size=size, per_agent=at), 1) for at in plain)
    # Of those with as many teams, the longest cannot be worse.
    schedules = list({each.teams: each for each in fixed}.values())
    reach = max((each.per_agent for each in fixed), default=0)
    for first, last in product(rounds, lasts):
        # Past `reach` only the kept teams are recorded, so there is no plain plan to prefer.
        only_way = last > reach and grid.recorded[grid.row(last)].sum() >= _FEWEST_SURVIVORS
        if first <= last / 2 and (only_way or rank_is_telling(grid, first, last)):
            affordable = min(allowance.total / (size * last), limits.AGENTS // size)
            shapes = _shapes(size, [at for at in rounds if first <= at < last], last, affordable)
            schedules += supported(largest(shape, least) for shape, least in shapes)
    return Candidates(grid, horizon, tuple(schedules)) if schedules else None


def rank_is_telling(grid: ScoreGrid, early: float, late: float) -> bool:
    """Whether the ranks at the two points clearly agree more than luck alone would make them.

    If every attempt is an independent draw, the leader keeps its score and gains nothing else.
    Spearman's correlation is then 3r / (r + 2), where r is `early` / `late`.
    """
    teams = grid.recorded[grid.row(late)]
    first = _mean_ranks(grid.standings[grid.row(early), teams])
    last = _mean_ranks(grid.scores[grid.row(late), teams])
    if teams.sum() <= 3 or not (np.ptp(first) and np.ptp(last)):
        return False
    seen, by_luck = float(np.corrcoef(first, last)[0, 1]), 3 * early / (early + 2 * late)
    excess = math.atanh(max(-0.999, min(seen, 0.999))) - math.atanh(by_luck)
    return excess * math.sqrt(teams.sum() - 3) > _CLEAR


def _mean_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2


def _usable(amount: float, pilot: Pilot) -> float:
    """Rounded down to what `pat run` takes."""
    if pilot.unit == "seconds":
        return math.floor(amount * 1e6 + 1e-3) / 1e6
    return math.floor(amount + 1e-9)


def _common(amounts: Iterable[float]) -> list[float]:
    """The few values that each make up a tenth of all, such as the rounds of a recorded run."""
    counts = Counter(amounts)
    least = max(FEWEST_TEAMS, counts.total() / 10)
    return [amount for amount, count in counts.items() if count >= least]


def _shapes(
    size: int, rounds: Sequence[float], last: float, affordable: float
) -> Iterator[tuple[Callable[[int], Schedule], int]]:
    """Schedules for any number of teams, each with the fewest teams that it can begin with."""
    finalists = sorted({max(1, round(affordable * share)) for share in _LAST_STAGE})
    for count in range(1, _MOST_ROUNDS + 1):
        ideal = (rounds[0] * (last / rounds[0]) ** (i / count) for i in range(count))
        points = [min(rounds, key=partial(_distance, each)) for each in ideal]
        if len(set(points)) == count:
            for kept in finalists:
                base = Schedule(0, size, last, tuple(Cut(kept, at) for at in points))
                yield partial(_narrowing, base), kept + count


def _distance(one: float, other: float) -> float:
    return abs(math.log(one / other))


def _narrowing(base: Schedule, teams: int) -> Schedule:
    """Each round keeps about the same share, down to as many teams as `base` ends with."""
    count, kept = len(base.keep), base.keep[-1].teams
    numbers = [round(kept * (teams / kept) ** (i / count)) for i in range(count)]
    numbers = [max(number, kept + i) for i, number in enumerate(numbers)][::-1]
    keep = tuple(Cut(n, cut.at) for n, cut in zip(numbers, base.keep, strict=True))
    return replace(base, teams=teams, keep=keep)


def _largest(
    most: int, covers: Callable[[Schedule], bool], shape: Callable[[int], Schedule], least: int
) -> Schedule | None:
    """The schedule with the most teams that the allowance covers."""
    counts = range(least, most + 1)
    if not (fitting := bisect_left(counts, True, key=lambda teams: not covers(shape(teams)))):
        return None
    schedule = shape(counts[fitting - 1])
    agents = (agents for agents, _ in schedule.stages)
    return schedule if all(later < earlier for earlier, later in pairwise(agents)) else None
