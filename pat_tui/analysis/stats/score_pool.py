"""A pool of teams' results, and the exact expected best of N of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pat_tui.domain.verdict import Direction

Floats = NDArray[np.float64]

LARGEST = 1e150  # so that the square of any score is finite


def sign_of(direction: Direction) -> float:
    return 1.0 if direction is Direction.MAXIMIZE else -1.0


def best_weights(size: int, n: int) -> Floats:
    """The chance that each of `size` ranked teams, worst first, is the best of a random `n`."""
    if not 1 <= n <= size:
        raise ValueError(f"the best of {n} is not defined for a pool of {size}")
    # C(i-1, n-1) / C(size, n) overflows long before 100,000 teams; the ratio of neighbours cannot.
    ranks = np.arange(size, n, -1)
    from_top = np.cumprod(np.concatenate(([n / size], (ranks - n) / (ranks - 1))))
    return np.concatenate((np.zeros(n - 1), from_top[::-1]))


def block_means(values: Floats, starts: NDArray[np.intp]) -> Floats:
    """Each value replaced by the mean of its block. A block begins at each of `starts`."""
    lengths = np.diff(starts, append=len(values))
    return np.repeat(np.add.reduceat(values, starts) / lengths, lengths)


@dataclass(frozen=True, eq=False)
class ScorePool:
    """`values` run from the worst team to the best, times `sign`, so that more is always better.

    For a held-out metric the order is the score's, so the values need not rise. `ties` then says
    where each block of equal scores begins.
    """

    values: Floats
    sign: float
    ties: NDArray[np.intp] | None = None

    @classmethod
    def of_scores(cls, scores: Iterable[float], direction: Direction = Direction.MAXIMIZE) -> Self:
        sign = sign_of(direction)
        return cls(np.sort(sign * _checked(scores)), sign)

    @classmethod
    def of_metric(
        cls, scores: Iterable[float | None], metric: Iterable[float], direction: Direction
    ) -> Self:
        """A metric's values, in the order of the scores. A team with no score ranks last."""
        sign = sign_of(direction)
        goodness = np.array([-direction.rank(score) for score in scores])
        values = sign * _checked(metric)
        order = np.lexsort((values, goodness))
        return cls(values[order], sign, np.unique(goodness[order], return_index=True)[1])

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def spread(self) -> float:
        return float(np.ptp(self.values))

    @cached_property
    def sd(self) -> float:
        if not self.spread:
            return 0.0
        return self.spread * float(np.std((self.values - self.values[0]) / self.spread, ddof=1))

    def share_ties(self, by_rank: Floats) -> Floats:
        """Averages over teams with equal scores, since each is as likely to be picked."""
        return by_rank if self.ties is None else block_means(by_rank, self.ties)

    def weights(self, n: int) -> Floats:
        return self.share_ties(best_weights(len(self), n))

    def best(self, n: float) -> float:
        """The expected best of `n` teams, times `sign`. `n` may be a fraction."""
        top = self.values[-1]
        # Measured from the top, equal scores and the best of all come out exact.
        gaps = self.values - top
        below = sum(share * np.sum(self.weights(k) * gaps) for k, share in nearest_counts(n))
        return float(top + below)


def nearest_counts(n: float) -> list[tuple[int, float]]:
    """Whole numbers, with shares that average to `n`: 2.25 is 2 three times in four, else 3."""
    whole = math.floor(n)
    return [(whole, 1.0)] if whole == n else [(whole, whole + 1 - n), (whole + 1, n - whole)]


def _checked(numbers: Iterable[float]) -> Floats:
    values = np.fromiter(numbers, dtype=np.float64)
    if not np.all(np.abs(values) <= LARGEST):
        raise ValueError(f"every score must be a number from {-LARGEST:g} to {LARGEST:g}")
    return values
