"""The pure functions behind the trend, the rates and the time left."""

import pytest

from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.machine import MachineSample, ReplicaSample, ServingSample
from pat_tui.domain.verdict import Direction
from pat_tui.store.reader import Reader
from pat_tui.ui.run.curves import ScoreCurve, score_range
from pat_tui.ui.run.rates import seconds_left, token_rate


def test_a_curve_keeps_only_gains_and_never_runs_backwards():
    curve = ScoreCurve(tokens=100)
    for tokens, score in [(10, 5), (20, 6), (40, 3), (30, 2)]:
        curve = curve.with_score(tokens, score, Direction.MINIMIZE)
    assert curve.gains == ((10, 5), (40, 3), (40, 2))
    assert [curve.best_at(tokens) for tokens in (9, 10, 40)] == [None, 5, 2]
    assert curve.tokens_since_gain == 60


def test_the_scale_drops_poor_first_attempts_but_no_teams_best():
    climber = ScoreCurve(tuple(enumerate([0, *range(100, 120)])))
    assert score_range([climber], Direction.MAXIMIZE).worst > 99
    assert score_range([climber, ScoreCurve(((1, -5),))], Direction.MAXIMIZE).worst == -5


@pytest.mark.parametrize(("totals", "rate"), [([], 0), ([0, 0, 40], 10), ([900, 0, 60], 30)])
def test_the_rate_starts_again_with_a_resumed_engine(totals, rate):
    servings = (ServingSample((ReplicaSample(1, (), 4, 4, Usage(0, 0, n)),)) for n in totals)
    samples = [MachineSample(0, 0, 0, (), serving, 2 * n) for n, serving in enumerate(servings)]
    assert token_rate(samples) == rate


@pytest.mark.parametrize(
    ("counts", "rate"), [([(0, 0), (0, 20)], 10), ([(0, 90), (100, 10)], 10), ([(0, 9), (0, 0)], 0)]
)
def test_the_rate_counts_replies_that_have_not_ended(counts, rate):
    replicas = (ReplicaSample(1, (), 4, 4, Usage(0, 0, done), pending) for done, pending in counts)
    samples = [
        MachineSample(0, 0, 0, (), ServingSample((r,)), 2 * n) for n, r in enumerate(replicas)
    ]
    assert token_rate(samples) == rate


async def test_the_time_left_counts_the_agents_that_are_running(run):
    await run.turn("a1", Usage(0, 0, 4000))
    await run.writer.state("a2", "paused")
    with Reader(run.folder) as reader:
        assert seconds_left(reader.status(), rate=100) == pytest.approx((6000 + 4 * 10_000) / 100)
        assert seconds_left(reader.status(), rate=0) is None
