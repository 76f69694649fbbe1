"""The padded Dirichlet interval, which docs/statistics.md describes and evaluates."""

from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pat_tui.analysis.stats.score_pool import Floats, ScorePool, block_means, nearest_counts

CONFIDENCE = 0.9
TAIL = 0.05
DRAWS = 4000

_EXACT_RANKS = 256
_KNOT_RATIO = 1.03
_NEGLIGIBLE = -20.0  # e^-20 is below what single precision adds to a sum


class Draws(NamedTuple):
    """Random draws of an expected best (more is better), with the low and the high padding."""

    lower: Floats
    upper: Floats

    def bounds(self) -> tuple[float, float]:
        return percentile(self.lower, TAIL), percentile(self.upper, 1 - TAIL)


class Sampler:
    """Draws a pool's expected best. Every N uses the same uniforms, so draws can be subtracted.

    Summed by parts, the method's weighted sum is the top value less the sum of U^N times each
    step between neighbouring values. Pools that are to be compared need different `stream`s.
    """

    def __init__(self, pool: ScorePool, stream: int = 0, pad: float | None = None) -> None:
        pad = pool.sd if pad is None else pad
        values, size = pool.share_ties(pool.values), len(pool)
        worst, best = pool.values.min() - pad, pool.values.max() + pad
        # A team that outscores all those seen could have any value of a held-out metric.
        lower = np.insert(values, 0 if pool.ties is None else size, worst)
        upper = np.append(values, best)
        knots = _knots(size)
        steps = np.stack([_at_knots(knots, np.diff(padded)) for padded in (lower, upper)])
        self._pool, self._stream = pool, stream
        self._scale = best - worst or 1.0
        self._steps = (steps / self._scale).astype(np.float32)
        self._tops = np.array([[lower[-1]], [upper[-1]]])
        self._residuals = 0 if pool.ties is None else pool.values - block_means(values, knots - 1)
        self._drawn: dict[int, Floats] = {}

    def at(self, n: float) -> Draws:
        parts = [share * self._draw(whole) for whole, share in nearest_counts(n)]
        return Draws(*sum(parts[1:], parts[0]))

    def _draw(self, n: int) -> Floats:
        if n not in self._drawn:
            powers = _powers(len(self._pool), self._stream, n)
            # Not `@`: BLAS would start a thread for each core, and they spin between the calls.
            below = np.einsum("ik,kd->id", self._steps[:, -len(powers) :], powers)
            self._drawn[n] = self._tops - self._scale * below.astype(np.float64) + self._noise(n)
        return self._drawn[n]

    def _noise(self, n: int) -> Floats | float:
        """Restores a metric's variation among tied or neighbouring teams, which were averaged."""
        if self._pool.ties is None:
            return 0.0
        error = float(np.linalg.norm(self._pool.weights(n) * self._residuals))
        return error * np.random.default_rng([self._stream, 0]).standard_normal(DRAWS)


def percentile(draws: Floats, share: float) -> float:
    rank = round(share * (len(draws) - 1))  # np.quantile gives the same, but takes longer
    return float(np.partition(draws, rank)[rank])


def _knots(size: int) -> NDArray[np.intp]:
    """The ranks, from 1, at which uniforms are drawn: in a large pool, fewer in the middle."""
    if size <= _EXACT_RANKS:
        return np.arange(1, size + 1)
    count = int(np.log(size) / np.log(_KNOT_RATIO))
    from_end = np.geomspace(1, size // 2, count).round().astype(np.intp)
    return np.union1d(from_end, size + 1 - from_end)


def _at_knots(knots: NDArray[np.intp], steps: Floats) -> Floats:
    """Splits each rank's step between the knots on either side of it."""
    if len(knots) == len(steps):
        return steps
    position = np.interp(np.arange(1, len(steps) + 1), knots, np.arange(len(knots)))
    left = np.minimum(position.astype(np.intp), len(knots) - 2)
    right_share = position - left
    to_left = np.bincount(left, steps * (1 - right_share), len(knots))
    return np.asarray(to_left + np.bincount(left + 1, steps * right_share, len(knots)), np.float64)


@lru_cache(maxsize=32)
def _powers(size: int, stream: int, n: int) -> NDArray[np.float32]:
    """U^n, with a row for each knot where it is not negligible. This is most of the work.

    Single precision is four times as quick, and its error is far below the noise of the draws.
    """
    logs = _log_uniforms(size, stream)
    first = bisect_left(logs, _NEGLIGIBLE, key=lambda row: n * float(row.max()))
    powers = logs[first:] * np.float32(n)
    # Without the floor some would be subnormal, which is many times slower to multiply.
    np.exp(powers.clip(2 * _NEGLIGIBLE, 0, out=powers), out=powers)
    return powers


@lru_cache(maxsize=8)
def _log_uniforms(size: int, stream: int) -> NDArray[np.float32]:
    """The logs of `size` sorted uniforms, at the knots. Their gaps are normalized gamma draws."""
    shapes = np.diff(_knots(size), prepend=0, append=size + 1)
    gaps = np.random.default_rng([stream, size]).standard_gamma(shapes, (DRAWS, len(shapes)))
    sums = np.cumsum(gaps, axis=1)
    return np.ascontiguousarray(np.log(sums[:, :-1] / sums[:, -1:]).T, dtype=np.float32)
