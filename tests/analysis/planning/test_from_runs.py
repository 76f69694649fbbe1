import shutil

import pytest

from pat_tui.analysis.data.inputs import load
from pat_tui.analysis.planning.from_runs import pilot_of_runs
from pat_tui.analysis.planning.recommendation import recommend
from pat_tui.analysis.planning.schedule import Allowance
from pat_tui.analysis.planning.sources import load_pilot
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.rules import Round, Rules
from pat_tui.domain.experiment.steering import Command
from pat_tui.store.queries.accounts import Fork
from tests.analysis.made import finished_run, sheet, spec_of, work
from tests.support.stored_run import stored_run


def shapes(*paths):
    curves = load_pilot(paths).curves
    return {c.team: ([i.score for i in c.improvements], c.end) for c in curves}


async def test_lost_and_excluded_teams_are_skipped_and_a_steered_one_is_read_until_then(tmp_path):
    async with stored_run(tmp_path / "run", spec_of(4, 1)) as run:
        await work(run, "a1", 1, 2, 3, 4)
        await work(run, "a2", 1, 2, 3, 4)
        await run.writer.changes(Change(Command(action="exclude", target="t2", reason="cheated")))
        await work(run, "a3", 5)
        await run.writer.state("a3", "lost")
        await work(run, "a4", 1, 2)
        await run.writer.changes(Change(Command(action="post", target="t4", title="Hint")))
        await work(run, "a4", 8, 9)
        await run.writer.state("a4", "finished")
    assert shapes(tmp_path / "run") == {"t1": ([1, 2, 3, 4], 10_000), "t4": ([1, 2], 5000)}


async def test_a_fork_is_skipped_and_said_to_be(tmp_path):
    (run,) = load([await finished_run(tmp_path / "run", spec_of(3, 1), [1, 2, 3])]).runs
    run.forks = {"t3": Fork("t3", "t1", copied_at=0, posts=0, tokens=0, score=1)}
    pilot = pilot_of_runs([run])
    assert [curve.team for curve in pilot.curves] == ["t1", "t2"]
    assert pilot.notes == ("Skipped 1 team: forks cannot be replayed.",)


async def test_a_copy_of_a_run_counts_once(tmp_path):
    await finished_run(tmp_path / "run", spec_of(3, 1), [1, 2, 3])
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    assert len(load_pilot([tmp_path]).curves) == 3


async def test_runs_may_differ_in_size_budget_and_rules_but_in_nothing_else(tmp_path):
    solo = await finished_run(tmp_path / "solo", spec_of(2, 1), [1, 2])
    spec = spec_of(4, 2, budget=Budget(tokens=20_000), rules=Rules((Round(1, 0.5),)))
    teams = await finished_run(tmp_path / "teams", spec, [1, 2, 3, 4])
    assert sorted(c.team_size for c in load_pilot([solo, teams]).curves) == [1, 1, 2, 2]
    for name, other in (("model", spec_of(2, 2, model="b")), ("forum", spec_of(2, 2, forum=False))):
        unlike = await finished_run(tmp_path / name, other, [1, 2])
        with pytest.raises(BadInput, match=f"differ in {name}"):
            load_pilot([solo, teams, unlike])
    with pytest.raises(BadInput, match="not pooled with a run's"):
        load_pilot([solo, sheet(tmp_path / "scores.csv", {1: [2]})])


async def test_a_team_with_no_valid_score_takes_the_tasks_failure_score(tmp_path):
    spec = spec_of(4, 1, direction="minimize", failure_score=100)
    pilot = load_pilot([await finished_run(tmp_path / "run", spec, [2, 4, None, None])])
    plan = recommend(pilot, Allowance(10_000)).recommended
    assert (plan.teams, plan.expected_best) == (1, pytest.approx(51.5))


async def test_a_task_graded_at_the_deadline_is_planned_only_at_its_recorded_budget(tmp_path):
    async with stored_run(tmp_path / "run", spec_of(12, 1, when="deadline")) as run:
        for n in range(1, 13):
            await work(run, f"a{n}", n, None, None, None)
    pilot = load_pilot([tmp_path / "run"])
    plan = recommend(pilot, Allowance(35_000)).recommended
    assert plan.options == "--agents 3 --team-size 1 --tokens 10000"
    with pytest.raises(BadInput, match="took 10,000 tokens"):
        recommend(pilot, Allowance(9000))


async def test_a_stopped_agent_is_charged_for_the_turn_that_a_round_falls_in(tmp_path):
    async with stored_run(tmp_path / "run", spec_of(20, 1)) as run:
        for n in range(1, 21):
            await work(run, f"a{n}", n, None, None, 3 * n)
    plan = recommend(load_pilot([tmp_path / "run"]), Allowance(40_000)).recommended
    assert plan.keep
    # No agent can be stopped before its first turn of 2,500 tokens has ended.
    finalists = plan.keep[-1].teams
    assert (plan.teams - finalists) * 2500 + finalists * 10_000 <= plan.spent <= 40_000
