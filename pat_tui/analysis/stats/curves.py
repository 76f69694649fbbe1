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
    """With its 90% interval, which a pool of equal values does not have."""

    value: float
    low: float | None = None
    high: float | None = None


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


def ladder(most: float) -> list[int]:
    """1, 2, 5, 10, 20 and so on, up to `most`."""
    rungs = (digit * 10**power for power in count() for digit in (1, 2, 5))
    return list(takewhile(lambda rung: rung <= most, rungs))


def listed_counts(size: int) -> list[int]:
    if size <= EVERY_N_UP_TO:
        return list(range(1, size + 1))
    return sorted({*range(1, 21), *ladder(size), size // 10, size // 5, size // 2, size})


def signed(sign: float, value: float, bounds: tuple[float, float] | None) -> Estimate:
    """Back in the score's own sign, with an interval that holds its estimate."""
    if bounds is None:
        return Estimate(sign * value + 0.0)
    ends = [sign * end + 0.0 for end in (*bounds, value)]  # adding zero turns -0.0 into 0.0
    return Estimate(ends[-1], min(ends), max(ends))


def estimate(pool: ScorePool, n: int = 1) -> Estimate:
    return signed(pool.sign, pool.best(n), Sampler(pool).at(n).bounds() if pool.spread else None)


def curve(pool: ScorePool, team_size: int = 1, counts: Iterable[int] | None = None) -> list[Point]:
    size = len(pool)
    if not size:
        return []
    sampler = Sampler(pool) if pool.spread else None
    mean, whole = pool.best(1), pool.best(size)
    points = []
    for n in listed_counts(size) if counts is None else counts:
        value = pool.best(n)
        best = signed(pool.sign, value, sampler.at(n).bounds() if sampler else None)
        gain = signed(pool.sign, value - mean, _gain(pool, sampler, n) if sampler else None)
        saturation = None
        # A held-out metric can fall as N grows, so a share of its gain would mean nothing.
        if sampler and pool.ties is None and whole > mean:
            saturation = signed(1, (value - mean) / (whole - mean), _saturation(sampler, n, size))
        points.append(
            Point(
                n=n,
                agents=n * team_size,
                value=best.value,
                low=best.low,
                high=best.high,
                assumes_no_long_tail=n > size / 10,
                variance_gain=gain.value,
                variance_gain_low=gain.low,
                variance_gain_high=gain.high,
                saturation=saturation,
            )
        )
    return points


def _gain(pool: ScorePool, sampler: Sampler, n: int) -> tuple[float, float]:
    if n == 1:
        return 0.0, 0.0
    best, mean = sampler.at(n), sampler.at(1)
    low, high = Draws(best.lower - mean.upper, best.upper - mean.lower).bounds()
    return (max(low, 0.0) if pool.ties is None else low), high


def _saturation(sampler: Sampler, n: int, size: int) -> tuple[float, float]:
    """A ratio has no worse or better padding, so each draw is taken with both."""
    best, mean, whole = (np.array(sampler.at(teams)) for teams in (n, 1, size))
    shares = np.divide(best - mean, whole - mean, out=np.ones_like(best), where=whole > mean)
    shares = shares.clip(0, 1)
    return Draws(shares.min(axis=0), shares.max(axis=0)).bounds()
