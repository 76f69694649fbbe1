"""What is recommended, and whether the promise holds on teams that the planner has not seen."""

from itertools import pairwise

import numpy as np
import pytest

from pat_tui.analysis.planning.from_csv import pilot_of_files
from pat_tui.analysis.planning.recommendation import recommend
from pat_tui.analysis.planning.replay import Replay
from pat_tui.analysis.planning.schedule import Allowance, Cut, Pace, Schedule
from pat_tui.analysis.planning.score_grid import score_grid
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.rules import Rules, has_reached, parse_keep
from tests.analysis.planning import recorded
from tests.analysis.planning.recorded import as_csv, llamea, planned, replayed, result_of, settled

rng = np.random.default_rng


def pilot_of(curves, **options):
    return pilot_of_files([("curves.csv", as_csv(curves, **options))])


@pytest.mark.long
def test_on_unseen_teams_the_plan_beats_12_full_runs_and_keeps_its_promise():
    splits = [recorded.on_halves(llamea(), seed, 500) for seed in range(20)]
    result, plain, full, promise = np.mean(splits, axis=0)
    assert result >= full
    assert result > plain
    assert abs(promise - result) < 0.02


@pytest.mark.parametrize("make", [recorded.late_luck, recorded.lottery])
@pytest.mark.parametrize("seed", range(3))
def test_nobody_is_stopped_when_early_rank_is_noise(make, seed):
    found = planned(make(rng(seed), 96), 500)
    assert found.recommended == found.fixed
    assert any(note.startswith("Stop nobody") for note in found.notes)


def test_the_promise_is_below_what_the_chosen_plan_scores_on_the_pilot_itself():
    pilot = llamea()[::2]
    plan = planned(pilot, 500).recommended
    assert plan.low < plan.expected_best < result_of(plan, pilot) - 0.005


@pytest.mark.parametrize(
    ("teams", "keep"),
    [(5, ()), (30, ((6, 10), (2, 25), (1, 50))), (90, ((15, 2), (5, 10))), (300, ((40, 1),))],
)
@pytest.mark.parametrize("decimals", [4, 1], ids=["as recorded", "with many ties"])
def test_the_replay_agrees_with_a_plain_one(teams, keep, decimals):
    curves = llamea().round(decimals) + 1
    pilot = pilot_of(curves)
    grid = score_grid(pilot.curves, [1, 2, 10, 25, 50, 100], pilot)
    schedule = Schedule(teams, 1, 100, tuple(Cut(*cut) for cut in keep))
    truth = replayed(curves, teams, 100, keep, runs=10_000)
    assert Replay(grid, 20_000).expected_best(schedule) == pytest.approx(truth, abs=0.002)


@pytest.mark.parametrize(("budget", "size"), [(3, 1), (130, 1), (777, 1), (2500, 3), (10**15, 7)])
def test_a_plan_stays_within_the_budget_the_curves_and_the_limits_of_a_run(budget, size):
    found = planned(as_csv(settled(rng(0), 30), team_size=size), budget)
    for plan in (found.recommended, found.fixed):
        teams = [plan.teams, *(cut.teams for cut in plan.keep)]
        points = pairwise([0, *(cut.at for cut in plan.keep), plan.per_agent])
        cost = size * sum(n * (b - a) for n, (a, b) in zip(teams, points, strict=True))
        assert cost == plan.spent <= budget
        assert plan.per_agent <= 100
        assert plan.teams * size <= limits.AGENTS
        rounds = parse_keep(plan.options.split("--keep ")[1]) if plan.keep else ()
        Rules(rounds).check(plan.teams)
        assert [each.teams for each in rounds] == teams[1:]


@pytest.mark.parametrize(
    ("at", "turns"), [(1, 3), (2, 3), (7, 100), (29, 100), (333, 1000), (1, 7)]
)
def test_the_options_put_a_round_at_the_same_turn(at, turns):
    options = Schedule(4, 1, turns, (Cut(1, at),)).options("turns")
    (round_,) = parse_keep(options.split("--keep ")[1])
    assert has_reached(at / turns, round_.share)
    assert not has_reached((at - 1) / turns, round_.share)


def test_more_teams_than_were_recorded_are_flagged_and_never_beat_the_best_of_them():
    curves = settled(rng(0), 12)
    found = planned(curves, 50_000)
    assert found.recommended.teams > 12
    assert found.recommended.expected_best <= curves.max() + 1e-6 < found.recommended.high
    assert any("12 were recorded" in note for note in found.notes)


def test_the_better_team_size_is_chosen_at_its_real_cost():
    solo = as_csv(recorded.late_luck(rng(0), 30))
    teams = recorded.late_luck(rng(1), 30)
    assert planned(solo + as_csv(teams + 0.3, team_size=5), 2000).recommended.team_size == 5
    assert planned(solo + as_csv(teams + 0.01, team_size=5), 1000).recommended.team_size == 1


def test_minimizing_mirrors_maximizing():
    curves = settled(rng(0), 30)
    up, down = planned(curves, 500), planned(-curves, 500, minimize=True)
    high, low = up.recommended, down.recommended
    assert high.keep
    assert (high.options, high.expected_best, high.low) == (
        low.options,
        -low.expected_best,
        -low.high,
    )


def test_curves_that_end_by_chance_are_not_taken_for_flat():
    curves = recorded.late_luck(rng(0), 120)
    plan = planned(as_csv(curves, ends=[100, 20, 20] * 40), 200).recommended
    assert plan.per_agent >= 80
    assert plan.expected_best == pytest.approx(result_of(plan, curves), abs=0.02)


def test_the_survivors_of_a_round_do_not_stand_for_the_teams_that_it_stopped():
    curves = settled(rng(0), 100)
    kept = curves[:, 9] >= np.sort(curves[:, 9])[-20]
    found = planned(as_csv(curves, ends=np.where(kept, 100, 10)), 300)
    assert found.fixed.per_agent <= 10
    assert found.recommended.keep
    assert found.recommended.per_agent > 10
    truth = result_of(found.recommended, curves)
    assert found.recommended.expected_best == pytest.approx(truth, abs=0.02)
    assert any(note.startswith("80 teams stopped while behind") for note in found.notes)


def test_two_survivors_are_too_few_to_recommend_rounds_on():
    curves = np.sort(settled(rng(0), 6), axis=0)
    plan = planned(as_csv(curves, ends=[10] * 4 + [100] * 2), 300).recommended
    assert (plan.keep, plan.per_agent) == ((), 10)


def test_hours_allow_for_the_last_few_agents_not_filling_the_machine():
    pace = Pace(machine=0.5, agent=0.025, source="given")
    plan = recommend(pilot_of(settled(rng(0), 30)), Allowance.of_hours(1, pace)).recommended
    assert plan.per_agent <= 90
    assert plan.spent <= 1800
    assert plan.per_agent / 90 <= plan.hours <= 1


@pytest.mark.parametrize(
    ("text", "budget", "words"),
    [
        ("a,1,5,1\n", 100, "needs 2 recorded teams"),
        ("a,1,5,\nb,1,5,\n", 100, "no team has a valid score"),
        ("a,2,5,1\nb,2,5,2\n", 9, "cheapest recorded score took 10 turns"),
    ],
)
def test_a_pilot_that_supports_no_plan_is_refused(text, budget, words):
    with pytest.raises(BadInput, match=words):
        planned(f"team,team_size,spent,score\n{text}", budget)
