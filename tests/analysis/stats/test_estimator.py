import csv
import math
from fractions import Fraction
from itertools import combinations, permutations
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from pat_tui.analysis import TaskResult, expected_best, tally
from pat_tui.analysis.stats.curves import curve
from pat_tui.analysis.stats.normal import expected_normal_max, normal_model
from pat_tui.analysis.stats.score_pool import ScorePool
from pat_tui.domain.verdict import Direction


def test_the_worked_example():
    points = [expected_best([9, 2, 5, 4, 7], n) for n in (1, 2, 5)]
    assert [point.value for point in points] == pytest.approx([5.4, 7.1, 9], abs=1e-12)
    assert [point.variance_gain for point in points] == pytest.approx([0, 1.7, 3.6], abs=1e-12)
    assert [point.saturation.value for point in points] == pytest.approx([0, 1.7 / 3.6, 1])


@pytest.mark.parametrize(
    ("direction", "best"), [(Direction.MAXIMIZE, max), (Direction.MINIMIZE, min)]
)
def test_it_equals_brute_force_on_pools_with_ties(direction, best):
    random = np.random.default_rng(0)
    for _ in range(100):
        scores = (random.integers(-3, 4, random.integers(1, 10)) / 2).tolist()
        pool = ScorePool.of_scores(scores, direction)
        for n in range(1, len(scores) + 1):
            expected = fmean(map(best, combinations(scores, n)))
            assert pool.sign * pool.best(n) == pytest.approx(expected, abs=1e-12)


def test_it_is_accurate_at_a_hundred_thousand_samples():
    size = 100_000
    points = curve(ScorePool.of_scores(range(1, size + 1)))
    assert len(points) < 50
    assert {1, size // 5, size // 2, size} <= {point.n for point in points}
    for point in points:  # the largest of n drawn from 1 to M has a closed form
        assert point.value == pytest.approx(point.n * (size + 1) / (point.n + 1), rel=1e-12)
        assert point.low <= point.value <= point.high


def test_it_matches_exact_fractions_where_binomials_overflow_floats():
    scores, n = sorted(np.random.default_rng(1).normal(size=1200)), 600
    total = sum(Fraction(score) * math.comb(i, n - 1) for i, score in enumerate(scores))
    assert ScorePool.of_scores(scores).best(n) == pytest.approx(
        total / math.comb(1200, n), rel=1e-13
    )


def test_a_fraction_of_a_team_mixes_the_whole_numbers_beside_it():
    assert ScorePool.of_scores([2, 4, 5, 7, 9]).best(1.25) == pytest.approx(0.75 * 5.4 + 0.25 * 7.1)


def test_a_metric_is_that_of_the_winner_by_score_with_ties_drawn_by_lot():
    teams = [(3, 1.0), (3, 8.0), (1, 9.0), (None, 0.0), (-2, 4.0), (3, 2.0)]
    pool = ScorePool.of_metric(*zip(*teams, strict=True), Direction.MAXIMIZE)
    for n in range(1, 7):
        orders = permutations(teams, n)  # min() takes the first of equals, so each gets its turn
        winners = (min(order, key=lambda t: Direction.MAXIMIZE.rank(t[0])) for order in orders)
        assert pool.best(n) == pytest.approx(fmean(metric for _, metric in winners))


@pytest.mark.parametrize(("scores", "n"), [([1, 2], 3), ([1, 2], 0), ([], 1), ([1, math.nan], 1)])
def test_what_is_not_defined_is_refused(scores, n):
    with pytest.raises(ValueError, match=r"not defined|must be a number"):
        expected_best(scores, n)


@pytest.mark.parametrize(
    ("agents", "wins", "gain"), [(10, 8, 10.2), (50, 11, 22.6), (100, 10, 26.8)]
)
def test_the_papers_table_gives_its_wins_and_mean_gains(agents, wins, gain):
    with (Path(__file__).parents[1] / "paper-table.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["agents"]) == agents]
    summary = tally(
        TaskResult(float(row["solo_expected_best"]), float(row["teams_of_ten_expected_best"]))
        for row in rows
    )
    assert (summary.tasks, summary.wins) == (12, wins)
    assert round(100 * summary.mean_gain.value, 1) == gain


def test_gains_mind_the_direction_negative_scores_and_zero():
    summary = tally([TaskResult(10, 8, Direction.MINIMIZE), TaskResult(-10, -6), TaskResult(0, 1)])
    assert (summary.wins, summary.tasks_with_gain) == (3, 2)
    assert summary.mean_gain.value == pytest.approx(0.3)


def test_the_expected_largest_normal_matches_known_values():
    known = {1: 0, 2: 1 / math.sqrt(math.pi), 3: 1.5 / math.sqrt(math.pi), 100: 2.507594}
    assert {n: expected_normal_max(n) for n in known} == pytest.approx(known, abs=1e-6)
    grid = (np.arange(100_000) + 0.5) / 100_000
    assert expected_normal_max(10**6) == pytest.approx(stats.norm.ppf(grid**1e-6).mean(), abs=1e-4)


def test_the_normal_models_interval_is_the_noncentral_t_one():
    scores = np.random.default_rng(2).normal(5, 2, 30)
    prediction = normal_model(ScorePool.of_scores(scores), 1, [10]).predictions[0]
    mean, sd, largest = scores.mean(), scores.std(ddof=1), 1.538753
    ends = mean + sd * stats.nct.ppf([0.05, 0.95], 29, largest * math.sqrt(30)) / math.sqrt(30)
    assert prediction.value == pytest.approx(mean + sd * largest)
    assert [prediction.low, prediction.high] == pytest.approx(ends, abs=0.07)


def test_the_normal_model_extrapolates_only_where_it_fits_and_says_so():
    scores = np.random.default_rng(3).normal(size=60)
    fitting, capped, few = (
        normal_model(ScorePool.of_scores(pool), 1, [1])
        for pool in (scores, scores.clip(max=0), scores[:5])
    )
    assert (fitting.fit, capped.fit, few.fit) == ("not rejected", "rejected", "untested")
    assert [p.n for p in fitting.predictions if p.extrapolated] == [120, 300, 600]
    assert [p.n for p in (*capped.predictions, *few.predictions)] == [1, 1]
