import pytest

from benchmarks.coverage import coverage, metric_coverage, truth, verdict_rates


def test_the_simulation_knows_the_truth():
    assert truth("normal", 10) == pytest.approx(1.538753, abs=1e-5)
    assert truth("soft ceiling", 20) == pytest.approx(-1 / 20, abs=1e-5)
    assert truth("70% zeros", 1) == pytest.approx(1.5, abs=1e-4)


@pytest.mark.parametrize("scores", ["normal", "90% zeros", "hard ceiling"])
def test_intervals_cover(scores):
    found = coverage(scores, size=10, pools=250)
    assert found.unbounded == 0
    assert min(*found.best, *found.gain) >= 0.85
    assert scores != "normal" or found.width.max() <= 2


def test_a_metrics_intervals_cover():
    assert metric_coverage(size=10, pools=100).min() >= 0.85


def test_verdicts_are_rare_without_a_lead_and_usual_with_one():
    assert verdict_rates("normal", lead=0, reports=50)[1] <= 0.1
    assert verdict_rates("normal", lead=1, reports=10)[0] >= 0.8
