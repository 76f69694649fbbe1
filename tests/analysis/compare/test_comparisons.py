import numpy as np
import pytest

from pat_tui.analysis import Prices, TokenPrices, expected_best, report
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.inference.model import Sampling
from tests.analysis.made import finished_run, sheet, spec_of


def normal(mean, size, sd=1.0, seed=0):
    return np.random.default_rng([seed, size]).normal(mean, sd, size).tolist()


def find(found, kind, unit="agents"):
    return [c for c in found.comparisons if (c.kind, c.unit) == (kind, unit)]


def pairs(found, kind="solo"):
    return {(found.groups[c.group].name, found.groups[c.rival].name) for c in find(found, kind)}


def test_teams_meet_as_many_solo_agents(tmp_path):
    solo, teams = normal(0, 43), normal(4, 10)
    found = report(sheet(tmp_path / "s.csv", {1: solo, 5: teams}))
    comparisons = find(found, "solo")
    assert [c.budget for c in comparisons] == [5, 10, 20, 25, 40]
    for c in comparisons:
        own, other = expected_best(teams, c.budget // 5), expected_best(solo, c.budget)
        assert c.difference == pytest.approx(own.value - other.value)
        assert c.low <= c.alone.low < c.difference < c.alone.high <= c.high
    assert found.answer.sentence.startswith("Teams of 5 beat solo agents at 40 agents, by ")
    assert [(b.team_size, b.contenders) for b in found.best_sizes] == [(5, ())] * 5


def test_lower_scores_win_when_minimizing(tmp_path):
    found = report(sheet(tmp_path / "s.csv", {1: normal(10, 40), 5: normal(15, 8)}), minimize=True)
    assert all(c.difference > 0 > c.relative_gain for c in found.comparisons)
    assert found.answer.sentence.startswith("Solo agents beat teams of 5 at 40 agents")
    assert {best.team_size for best in found.best_sizes} == {1}


def test_a_winner_that_changes_with_the_budget_is_named_both_ways(tmp_path):
    found = report(sheet(tmp_path / "s.csv", {1: normal(0, 400, 3), 2: normal(3.5, 200, 0.1)}))
    assert found.answer.findings[0].leader == "mixed"
    assert "Solo agents beat teams of 2 at" in found.answer.sentence
    assert "but teams of 2 beat solo agents at" in found.answer.sentence


def test_an_open_question_says_how_many_more_teams_would_help(tmp_path):
    found = report(sheet(tmp_path / "s.csv", {1: normal(0, 12), 2: normal(0.5, 6)}))
    solo, teams = sorted(found.answer.findings[0].more_teams, key=lambda more: more.team_size)
    assert not found.answer.decided
    assert found.answer.sentence.startswith("The data cannot tell yet")
    assert f"{teams.teams} more teams of 2" in found.answer.sentence
    assert solo.teams == pytest.approx(2 * teams.teams, abs=1)


def test_the_advised_teams_settle_a_gap_that_is_real(tmp_path):
    solo, teams = normal(0, 12), normal(0.5, 6)
    more = report(sheet(tmp_path / "a.csv", {1: solo, 2: teams})).answer.findings[0].more_teams[0]
    times = 1 + -(-more.teams // len(teams))
    assert report(sheet(tmp_path / "b.csv", {1: solo * times, 2: teams * times})).answer.decided


def test_many_tasks_with_no_effect_give_no_verdict_by_luck(tmp_path):
    pools = {}
    for task in range(40):
        pools[task, 1] = normal(0, 8, seed=task)
        pools[task, 2] = np.reshape(normal(0, 16, seed=task), (8, 2)).max(axis=1)
    found = report(sheet(tmp_path / "s.csv", pools, "task,team_size,score"))
    assert any(c.alone.low > 0 or c.alone.high < 0 for c in found.comparisons)
    assert found.answer.sentence.startswith("The data cannot tell yet, on any of 40 tasks.")
    wins = sum(c.difference > 0 for c in found.comparisons if c.budget == 2)
    assert (found.across_tasks[0].tally.wins, found.across_tasks[0].clear_wins) == (wins, 0)


def test_the_answer_says_when_tasks_agree(tmp_path):
    pools = {(task, 1): [10, 10 + task] for task in range(5)} | {(t, 2): [15] for t in range(5)}
    found = report(sheet(tmp_path / "s.csv", pools, "task,team_size,score"))
    gain = np.mean([15 / solo - 1 for solo in (10, 11, 12, 13, 14)])
    assert f"on 5 of 5 tasks, with a mean gain of {gain:+.1%} (" in found.answer.sentence


def test_one_big_team_is_compared_but_gets_no_verdict_alone(tmp_path):
    found = report(sheet(tmp_path / "s.csv", {10: normal(50, 10), 100: [3]}))
    (c,) = find(found, "big_team")
    assert (c.team_size, c.n, c.rival_n, c.value) == (10, 10, 1, max(normal(50, 10)))
    assert (c.low, c.verdict) == (None, "unclear")
    assert "9 more teams of 100" in found.answer.sentence


@pytest.mark.parametrize(("teams", "decided"), [(4, False), (5, True)])
def test_a_verdict_takes_five_teams_a_side(tmp_path, teams, decided):
    found = report(sheet(tmp_path / "s.csv", {1: normal(0, 10), 2: normal(50, teams)}))
    assert all(c.low > 0 for c in found.comparisons)
    assert found.answer.decided is decided


def test_solo_agents_that_all_fail_can_still_be_beaten(tmp_path):
    found = report(sheet(tmp_path / "s.csv", {1: [0] * 50, 5: normal(5, 10, 0.2)}))
    assert found.groups[0].expected_best[0].low is None
    assert found.answer.findings[0].leader == "teams"
    assert not report(sheet(tmp_path / "t.csv", {1: [0] * 25, 5: [0, 0, 0, 0, 5]})).answer.decided


def test_equal_tokens_buy_more_of_the_cheaper_side(tmp_path):
    pools = {(1, 100): [2, 4, 5, 7, 9], (2, 150): [1, 3, 8]}
    found = report(sheet(tmp_path / "s.csv", pools, "team_size,tokens,score"))
    comparisons = find(found, "solo", "tokens")
    assert [(c.budget, c.n, c.rival_n) for c in comparisons] == [
        (150, 1, 1.5),
        (300, 2, 3),
        (450, 3, 4.5),
    ]
    assert comparisons[0].rival_value == pytest.approx((5.4 + 7.1) / 2)


def test_labels_in_a_file_keep_settings_apart(tmp_path):
    pools = {(label, size): [1, 2, 3, 4] for label in "ab" for size in (1, 2)} | {("c", 2): [1, 2]}
    found = report(sheet(tmp_path / "s.csv", pools, "label,team_size,score"))
    assert pairs(found) == {(f"teams of 2 ({x})", f"solo agents ({x})") for x in "ab"}


async def test_runs_are_compared_whatever_their_labels_but_only_with_equal_settings(tmp_path):
    specs = [
        spec_of(4, 1, label="solo"),
        spec_of(4, 2, label="teams"),
        spec_of(4, 4, label="big"),
        spec_of(4, 2, label="teams", budget=Budget(tokens=9000)),
    ]
    for index, spec in enumerate(specs):
        await finished_run(tmp_path / str(index), spec, [1, 2, 3, 4])
    found = report(tmp_path)
    teams = "teams of 2 (teams, 10,000 generated tokens)"
    assert pairs(found) == {
        (teams, "solo agents (solo)"),
        ("teams of 4 (big)", "solo agents (solo)"),
    }
    assert pairs(found, "big_team") == {(teams, "teams of 4 (big)")}
    assert len(found.series) == 2


async def test_a_forum_ablation_shares_its_solo_agents(tmp_path):
    for model in "ab":
        await finished_run(
            tmp_path / model, spec_of(4, 1, model=model, label=f"model={model}"), range(4)
        )
        for forum in ("on", "off"):
            label = f"model={model}, forum={forum}"
            spec = spec_of(4, 2, model=model, label=label, forum=forum == "on")
            await finished_run(tmp_path / f"{model}-{forum}", spec, range(4))
    found = report(tmp_path)
    assert len(found.series) == 4
    assert pairs(found) == {
        (f"teams of 2 (model={model}, forum={forum})", f"solo agents (model={model})")
        for model in "ab"
        for forum in ("on", "off")
    }


async def test_groups_that_would_look_alike_name_what_differs(tmp_path):
    plain = spec_of(2, 2)
    hot = plain.model.model_copy(update={"sampling": Sampling(temperature=1.5)})
    for name, change in {"a": {}, "b": {"model": hot}, "c": {"forum": False}}.items():
        await finished_run(tmp_path / name, plain.model_copy(update=change), [1, 2])
    assert [(group.variant, group.samples) for group in report(tmp_path).groups] == [
        ("temperature 1.5, forum", 1),
        ("temperature unset, forum", 1),
        ("temperature unset, no forum", 1),
    ]


async def test_a_baseline_is_met_at_equal_dollars_by_both_pricings(tmp_path):
    local = spec_of(12, 1, model="Qwen/Qwen3.8-27B", label="local")
    await finished_run(tmp_path / "a", local, normal(9, 12), gpu_seconds=3600)
    await finished_run(tmp_path / "b", spec_of(12, 1, model="api", label="api"), normal(0, 12))
    prices = Prices(gpu_hour=2, models={"api": TokenPrices(10, 1, 20)})
    found = report(tmp_path, baseline="api", prices=prices)
    api, own = (group.cost for group in found.groups)
    assert (api.gpu_seconds, api.gpu_dollars, own.gpu_dollars) == (None, None, 2)
    assert api.token_dollars == pytest.approx((8000 * 10 + 32_000 * 1 + 10_000 * 20) / 1e6)
    assert own.token_dollars == pytest.approx((8000 * 0.25 + 32_000 * 0.025 + 10_000 * 2.5) / 1e6)
    assert find(found, "baseline", "gpu_dollars")[0].rival_n == pytest.approx(2 / api.token_dollars)
    assert [price.default for price in found.prices] == [False, True, False]
    assert "(GPU)" in found.answer.sentence
    assert "(tokens)" in found.answer.sentence
    assert (
        "no comparison with the baseline at equal dollars"
        in report(tmp_path, baseline="api").warnings[-1]
    )
    with pytest.raises(BadInput, match="Did you mean api"):
        report(tmp_path, baseline="apii")
