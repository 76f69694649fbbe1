"""The normal model of the expected best, and whether a pool gives reason to doubt it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from pat_tui.analysis.stats.curves import signed
from pat_tui.analysis.stats.intervals import DRAWS, Draws
from pat_tui.analysis.stats.score_pool import Floats, ScorePool

Fit = Literal["rejected", "not rejected", "untested"]

FEWEST_TO_TEST = 8  # below this the test passes nearly anything
_MOST_TO_TEST = 5000  # the range of Shapiro-Wilk's p-value
_LEVEL = 0.05
_BEYOND = (2, 5, 10)


@dataclass(frozen=True)
class Prediction:
    """Its interval holds only if the scores are normal."""

    n: int
    agents: int
    value: float
    low: float | None
    high: float | None
    extrapolated: bool


@dataclass(frozen=True)
class NormalModel:
    fit: Fit
    p_value: float | None
    predictions: tuple[Prediction, ...]


def normal_model(pool: ScorePool, team_size: int, counts: Iterable[int]) -> NormalModel | None:
    """It goes beyond the pool only where its fit was tested and not rejected."""
    if not pool.spread or pool.ties is not None:
        return None
    size, p_value = len(pool), _shapiro_wilk(pool)
    fit: Fit = "untested" if p_value is None else "rejected" if p_value < _LEVEL else "not rejected"
    beyond = [size * times for times in _BEYOND if fit == "not rejected"]
    # Given a normal sample, these pivots make an exact interval for any mean + c * sd.
    random, mean = np.random.default_rng(0), pool.best(1)
    sds = pool.sd * np.sqrt((size - 1) / random.chisquare(size - 1, DRAWS))
    means = mean + sds * random.standard_normal(DRAWS) / math.sqrt(size)
    predictions = []
    for n in (*counts, *beyond):
        draws = means + sds * expected_normal_max(n)
        best = signed(
            pool.sign, mean + pool.sd * expected_normal_max(n), Draws(draws, draws).bounds()
        )
        predictions.append(Prediction(n, n * team_size, best.value, best.low, best.high, n > size))
    return NormalModel(fit, p_value, tuple(predictions))


@cache
def expected_normal_max(n: int) -> float:
    """The integral of x n f(x) F(x)^(n-1). The trapezoid rule is near exact for such a bell."""
    if n == 1:
        return 0.0
    x, log_cdf = _grid()
    density = n * np.exp((n - 1) * log_cdf - x**2 / 2) / math.sqrt(2 * math.pi)
    return float(np.trapezoid(x * density, x))


@cache
def _grid() -> tuple[Floats, Floats]:
    x = np.linspace(-8, 10, 1801)
    return x, np.log1p([-math.erfc(point / math.sqrt(2)) / 2 for point in x])


def _shapiro_wilk(pool: ScorePool) -> float | None:
    if len(pool) < FEWEST_TO_TEST:
        return None
    from scipy.stats import shapiro  # it takes most of a second to import

    values = (pool.values - pool.values[0]) / pool.spread
    if len(values) > _MOST_TO_TEST:
        values = np.random.default_rng(0).choice(values, _MOST_TO_TEST, replace=False)
    return float(shapiro(values).pvalue) if np.ptp(values) else 0.0
