import numpy as np
import pytest

from pat_tui.analysis.planning.power import verdict_chances
from tests.analysis.planning.recorded import planned, verdict_rate

rng = np.random.default_rng


def finals(pools, sign=1):
    rows = (f"t{i},{k},10,{sign * s:.5f}\n" for k, own in pools.items() for i, s in enumerate(own))
    return "team,team_size,spent,score\n" + "".join(rows)


@pytest.mark.parametrize(("lead", "zeros"), [(0.8, 0), (2.0, 0), (3.0, 0), (2.0, 0.7)])
def test_the_chance_of_a_verdict_is_that_of_real_reports(lead, zeros):
    random = rng(0)
    pools = {1: random.normal(5, 1, 500), 4: random.normal(5 + lead, 1, 500)}
    pools[1] *= random.random(500) >= zeros
    real = verdict_rate(pools, 40, 200)
    assert verdict_chances(pools, 40)[4] == pytest.approx(real, abs=0.1)


def test_the_teams_needed_give_a_verdict_four_times_in_five():
    pools = {1: rng(0).normal(5, 1, 300), 2: rng(1).normal(6.3, 1, 300)}
    (pair,) = planned(finals(pools), 160).comparison.pairs
    assert pair.gap_is_clear
    assert pair.needed.spent == 2 * pair.needed.agents * 10
    assert verdict_rate(pools, pair.needed.agents, 100) > 0.7
    assert verdict_rate(pools, pair.needed.agents // 4 * 2, 100) < 0.8
    assert (pair.at_budget.teams, pair.at_budget.chance) == (4, 0)


def test_a_gap_that_the_pilot_does_not_establish_is_flagged():
    pools = {1: rng(0).normal(5, 1, 12), 2: rng(1).normal(5.5, 1, 6)}
    (pair,) = planned(finals(pools), 1000).comparison.pairs
    assert pair.gap.low < 0 < pair.gap.high
    assert not pair.gap_is_clear


def test_the_gap_is_the_larger_sizes_lead_in_the_scores_own_sign():
    pools = {2: rng(0).normal(5, 1, 20), 4: rng(1).normal(9, 1, 20)}
    (up,) = planned(finals(pools), 1000).comparison.pairs
    (down,) = planned(finals(pools, -1), 1000, minimize=True).comparison.pairs
    assert 0 < up.gap.low < up.gap.value == -down.gap.value < up.gap.high
    assert up.needed == down.needed


def test_sizes_that_always_score_the_same_are_never_told_apart():
    (pair,) = planned(finals({1: [3] * 10, 5: [3] * 10}), 1000).comparison.pairs
    assert (pair.needed, pair.at_budget.chance) == (None, 0)
