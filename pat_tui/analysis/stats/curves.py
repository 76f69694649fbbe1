"""The expected best of N as N grows, with its variance gain and saturation."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from pat_tui.analysis.stats.intervals import Draws, Sampler
from pat_tui.analysis.stats.score_pool import ScorePool

EVERY_N_UP_TO = 200


@dataclass(frozen=True)
class Estimate:
    """A value with its 90% interval. There is no interval if all the teams scored the same."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def parts(self) -> tuple[float, float | None, float | None]:
        return self.value, self.low, self.high


@dataclass(frozen=True)
class Point:
    """The best of `n` teams. `value` is the mean plus `variance_gain`, in the score's own sign.

    `saturation` is the share of the whole pool's variance gain that these teams reach.
    """

    n: int
    agents: int
    value: float
    low: float | None
    high: float | None
    assumes_no_long_tail: bool
    variance_gain: float
    variance_gain_low: float | None
    variance_gain_high: float | None
    saturation: Estimate | None

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)

    @property
    def gain(self) -> Estimate:
        return Estimate(self.variance_gain, self.variance_gain_low, self.variance_gain_high)


def round_numbers(most: float) -> list[int]:
    """1, 2, 5, 10, 20 and so on, up to `most`."""
    numbers = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return list(takewhile(lambda number: number <= most, numbers))


def _reported_counts(size: int) -> list[int]:
    if size <= EVERY_N_UP_TO:
        return list(range(1, size + 1))
    return sorted({*range(1, 21), *round_numbers(size), size // 10, size // 5, size // 2, size})


def signed_estimate(sign: float, value: float, bounds: tuple[float, float] | None) -> Estimate:
    """Turns a more-is-better value back to the score's sign, and widens the bounds to hold it."""
    if bounds is None:
        return Estimate(sign * value + 0.0)
    ends = [sign * end + 0.0 for end in (*bounds, value)]  # adding zero turns -0.0 into 0.0
    return Estimate(ends[-1], min(ends), max(ends))


def estimate(pool: ScorePool, n: int = 1) -> Estimate:
    bounds = Sampler(pool).at(n).bounds() if pool.spread else None
    return signed_estimate(pool.sign, pool.best(n), bounds)


def curve(pool: ScorePool, team_size: int = 1, counts: Iterable[int] | None = None) -> list[Point]:
    """The expected best of each of these `counts` of teams, by default those of a report."""
    if not (size := len(pool)):
        return []
    sampler = Sampler(pool) if pool.spread else None
    mean, of_all = pool.best(1), pool.best(size)
    points = []
    for n in _reported_counts(size) if counts is None else counts:
        value = pool.best(n)
        best = signed_estimate(pool.sign, value, sampler.at(n).bounds() if sampler else None)
        gain_bounds = _gain_bounds(pool, sampler, n) if sampler else None
        gain = signed_estimate(pool.sign, value - mean, gain_bounds)
        saturation = None
        # A held-out metric can fall as N grows, so a share of its gain would mean nothing.
        if sampler and pool.ties is None and of_all > mean:
            share = (value - mean) / (of_all - mean)
            saturation = signed_estimate(1, share, _saturation_bounds(sampler, n, size))
        points.append(Point(n, n * team_size, *best.parts, n > size / 10, *gain.parts, saturation))
    return points


def _gain_bounds(pool: ScorePool, sampler: Sampler, n: int) -> tuple[float, float]:
    if n == 1:
        return 0.0, 0.0
    best, mean = sampler.at(n), sampler.at(1)
    low, high = Draws(best.lower - mean.upper, best.upper - mean.lower).bounds()
    return (max(low, 0.0) if pool.ties is None else low), high


def _saturation_bounds(sampler: Sampler, n: int, size: int) -> tuple[float, float]:
    """Either padding may give the lower ratio, so each draw is tried with both."""
    best, mean, whole = (np.array(sampler.at(teams)) for teams in (n, 1, size))
    shares = np.divide(best - mean, whole - mean, out=np.ones_like(best), where=whole > mean)
    shares = shares.clip(0, 1)
    return Draws(shares.min(axis=0), shares.max(axis=0)).bounds()
