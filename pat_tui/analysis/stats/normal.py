"""The normal model of the expected best, and whether a pool gives reason to doubt it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from pat_tui.analysis.stats.curves import Estimate, signed_estimate
from pat_tui.analysis.stats.intervals import DRAWS, Draws
from pat_tui.analysis.stats.score_pool import ScorePool

Fit = Literal["rejected", "not rejected", "untested"]

FEWEST_TO_TEST = 8  # below this the test passes nearly anything
_MOST_TO_TEST = 5000  # the range of Shapiro-Wilk's p-value
_LEVEL = 0.05
_EXTRAPOLATIONS = (2, 5, 10)  # times the pool's size
# Not scipy.special.log_ndtr: a live sweep's screen needs these, and scipy is slow to import.
_X = np.linspace(-8, 10, 1801)
_LOG_CDF = np.log1p([-math.erfc(x / math.sqrt(2)) / 2 for x in _X.tolist()])


@dataclass(frozen=True)
class Prediction:
    """The model's expected best of `n` teams. Its interval holds only if the scores are normal."""

    n: int
    agents: int
    value: float
    low: float | None
    high: float | None
    extrapolated: bool

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)


@dataclass(frozen=True)
class NormalModel:
    fit: Fit
    p_value: float | None
    predictions: tuple[Prediction, ...]


def normal_model(pool: ScorePool, team_size: int, counts: Iterable[int]) -> NormalModel | None:
    """Predicts for these `counts`, and beyond the pool if the fit was tested and not rejected."""
    if not pool.spread or pool.ties is not None:
        return None
    size, p_value = len(pool), _shapiro_wilk(pool)
    fit: Fit = "untested" if p_value is None else "rejected" if p_value < _LEVEL else "not rejected"
    beyond = [size * times for times in _EXTRAPOLATIONS if fit == "not rejected"]
    # Given a normal sample, these pivots make an exact interval for any mean + c * sd.
    random, mean = np.random.default_rng(0), pool.best(1)
    sds = pool.sd * np.sqrt((size - 1) / random.chisquare(size - 1, DRAWS))
    means = mean + sds * random.standard_normal(DRAWS) / math.sqrt(size)
    predictions = []
    for n in (*counts, *beyond):
        largest = expected_normal_max(n)
        draws = means + sds * largest
        best = signed_estimate(pool.sign, mean + pool.sd * largest, Draws(draws, draws).bounds())
        predictions.append(Prediction(n, n * team_size, *best.parts, extrapolated=n > size))
    return NormalModel(fit, p_value, tuple(predictions))


@cache
def expected_normal_max(n: int) -> float:
    """The expected largest of `n` standard normals, by integrating x n f(x) F(x)^(n-1)."""
    density = n * np.exp((n - 1) * _LOG_CDF - _X**2 / 2) / math.sqrt(2 * math.pi)
    return float(np.trapezoid(_X * density, _X)) if n > 1 else 0.0


def _shapiro_wilk(pool: ScorePool) -> float | None:
    if len(pool) < FEWEST_TO_TEST:
        return None
    from scipy.stats import shapiro  # it takes most of a second to import

    values = (pool.values - pool.values[0]) / pool.spread
    if len(values) > _MOST_TO_TEST:
        values = np.random.default_rng(0).choice(values, _MOST_TO_TEST, replace=False)
    return float(shapiro(values).pvalue) if np.ptp(values) else 0.0
