import numpy as np
import pytest

from pat_tui.analysis import expected_best
from pat_tui.analysis.stats.curves import estimate
from pat_tui.analysis.stats.score_pool import ScorePool
from pat_tui.domain.verdict import Direction


def by_the_recipe(scores, n, draws=6000):
    """The method as it is stated, with none of the product's rearranging."""
    ranked, sd = np.sort(scores), np.std(scores, ddof=1)
    uniforms = np.sort(np.random.default_rng(9).random((draws, len(scores))))
    gaps = np.diff(uniforms**n, prepend=0, append=1)
    lower, upper = gaps @ [ranked[0] - sd, *ranked], gaps @ [*ranked, ranked[-1] + sd]
    return np.percentile(lower, 5), np.percentile(upper, 95)


@pytest.mark.parametrize(("size", "n"), [(10, 1), (10, 10), (60, 12), (800, 1), (800, 400)])
def test_the_interval_is_the_padded_dirichlet_one(size, n):
    scores = np.random.default_rng(size).normal(size=size)
    point, (low, high) = expected_best(scores, n), by_the_recipe(scores, n)
    assert (point.low, point.high) == pytest.approx((low, high), abs=0.04 * (high - low))


def test_minimizing_mirrors_maximizing():
    scores = np.random.default_rng(0).exponential(size=20)
    up, down = expected_best(scores, 4), expected_best(-scores, 4, minimize=True)
    assert (down.low, down.value, down.high) == (-up.high, -up.value, -up.low)
    assert (down.variance_gain, down.saturation) == (-up.variance_gain, up.saturation)


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e140, 0), (1, 1e9)])
def test_the_scale_of_the_scores_makes_no_difference(scale, shift):
    scores = np.array([2.0, 4, 5, 7, 9])
    plain, moved = expected_best(scores, 2), expected_best(scores * scale + shift, 2)
    back = [(end - shift) / scale for end in (moved.low, moved.high)]
    assert back == pytest.approx([plain.low, plain.high], rel=1e-5)


@pytest.mark.parametrize("scores", [[0.1] * 7, [3.0]])
def test_equal_scores_get_no_interval(scores):
    point = expected_best(scores, 1)
    assert (point.value, point.low, point.high, point.saturation) == (scores[0], None, None, None)


@pytest.mark.parametrize(("size", "tied"), [(100, True), (5000, False)])
def test_a_metrics_own_noise_is_not_averaged_away(size, tied):
    random = np.random.default_rng(4)
    scores = np.zeros(size) if tied else random.normal(size=size)
    mean = estimate(ScorePool.of_metric(scores, random.normal(size=size), Direction.MAXIMIZE))
    assert 0.9 < (mean.high - mean.low) / (2 * 1.645 / np.sqrt(size)) < 1.4
