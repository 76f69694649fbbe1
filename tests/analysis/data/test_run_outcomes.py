import pytest

from pat_tui.analysis import glance, report, team_results, to_text
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.spec import Cell
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.verdict import Verdict
from tests.analysis.made import QUARTER, finished_run, reasons, scores_of, spec_of, work
from tests.support.stored_run import stored_run


async def test_a_team_scores_its_best_member_and_failing_scores_the_failure_score(tmp_path):
    spec = spec_of(6, 2, direction="minimize", failure_score=50.0)
    found = report(await finished_run(tmp_path, spec, [3, 7, Verdict.invalid("no"), None, 9, None]))
    assert scores_of(found) == [3, 9, 50]
    assert (found.groups[0].failures, found.groups[0].expected_best[-1].value) == (1, 3)
    assert not any("failure_score" in warning for warning in found.warnings)


async def test_a_failure_score_that_beats_a_valid_one_is_warned_of(tmp_path):
    found = report(await finished_run(tmp_path, spec_of(2, 1), [-4, 1]))
    assert "failure_score (0) beats a valid score (-4)" in found.warnings[0]


async def test_a_team_with_nothing_never_outranks_one_with_a_score(tmp_path):
    spec = spec_of(2, 1, direction="minimize", failure_score=100.0)
    [group] = report(await finished_run(tmp_path, spec, [150, None])).groups
    assert (group.failures, group.expected_best[-1].value) == (1, 150)


async def test_teams_that_are_left_out_are_counted_and_named(tmp_path):
    async with stored_run(tmp_path, spec_of(8, 1)) as run:
        await work(run, "a1", 1, 2, 3, 4)
        await work(run, "a2", 9)
        await run.writer.state("a2", "lost", "its container died")
        await work(run, "a3", 9, 9)
        await work(run, "a5", 9, 9, 9, 9)
        await run.writer.changes(Change(Command(action="exclude", target="t5", reason="gamed it")))
        await work(run, "a6", None, None, None, None)
        await run.submit("a6", Verdict.error("crashed"))
        await run.turn("a7", Usage(1, 0, 10_000))  # its last submission is still to come
        await work(run, "a8", None, None, None, None)
        await run.submit("a8", None)
        found = report(tmp_path)
    assert (scores_of(found), found.groups[0].left_out) == ([4], 7)
    assert reasons(found) == {
        "t2": "lost: its container died",
        "t3": "unfinished",
        "t4": "not begun",
        "t5": "excluded: gamed it",
        "t6": "the verifier failed on all that it submitted",
        "t7": "unfinished",
        "t8": "waiting for a verdict",
    }
    assert {r.team: r.left_out for r in team_results(tmp_path)} == {"t1": None, **reasons(found)}


async def test_an_earlier_point_cuts_scores_costs_metrics_and_forum_use_alike(tmp_path):
    async with stored_run(tmp_path, spec_of(4, 2)) as run:
        await work(run, "a1", 1, gpu_seconds=10)
        await run.post("a1", "early")
        await run.submit("a1", Verdict("valid", 2.0, metrics={"holdout": 20.0}))
        await work(run, "a1", None, 8, gpu_seconds=10)
        await run.post("a1", "late")
        await work(run, "a2", None, None, gpu_seconds=10)
        await run.read("a2", 1)
        await work(run, "a3", 5, 5, 5, 5)
        await work(run, "a4", 5)
    found = report(tmp_path, at_tokens=5000)
    (group,) = found.groups
    assert (scores_of(found), reasons(found)) == ([2], {"t2": "unfinished"})
    assert (group.cost.tokens, group.cost.gpu_seconds) == (10_000, 40)
    assert (group.forum.posts, group.forum.reads, group.forum.agents_posting) == (1, 1, 1)
    assert [stage.mean.value for stage in group.progress] == [0, 2, 2, 2]
    assert scores_of(report(tmp_path, at_tokens=5000, metric="holdout")) == [20]
    assert scores_of(report(tmp_path, at_tokens=2499)) == [0, 0]


async def test_an_agent_that_ran_out_of_turns_first_is_read_at_its_end(tmp_path):
    async with stored_run(tmp_path, spec_of(1, 1, budget=Budget(turns=4))) as run:
        await work(run, "a1", 1, 2, 3, 4)
    assert scores_of(report(tmp_path, at_tokens=50_000)) == [4]


async def test_a_deadline_task_has_no_score_at_an_earlier_point(tmp_path):
    async with stored_run(tmp_path, spec_of(1, 1, when="deadline")) as run:
        await work(run, "a1", None)
        await run.submit("a1", None)
        await work(run, "a1", None, None, 7)
        await run.finish()
    assert scores_of(report(tmp_path)) == scores_of(report(tmp_path, at_tokens=10_000)) == [7]
    assert "graded at the deadline" in reasons(report(tmp_path, at_tokens=5000))["t1"]


async def test_a_metric_follows_the_winner_by_score(tmp_path):
    results = [
        Verdict("valid", s, metrics={"holdout": m}) for s, m in ((1, 9), (2, 3), (0, 8), (1, 5))
    ]
    await finished_run(tmp_path, spec_of(6, 2), [*results, 4, 4])
    found = report(tmp_path, metric="holdout")
    assert [point.value for point in found.groups[0].expected_best] == [4, 3]
    assert reasons(found) == {"t3": "it has no value of holdout"}
    assert report(tmp_path).groups[0].metrics[0].best.value == 3
    with pytest.raises(BadInput, match="Did you mean holdout"):
        report(tmp_path, metric="hold-out")


async def test_gpu_time_that_was_not_measured_is_not_zero(tmp_path):
    found = report(await finished_run(tmp_path, spec_of(2, 1), [1, 2]))
    cost = found.groups[0].cost
    assert (cost.gpu_seconds, cost.gpu_dollars, cost.token_dollars, found.prices) == (
        None,
        None,
        None,
        (),
    )
    assert "GPU time was not measured" in to_text(found)


@pytest.mark.parametrize(
    "command",
    [
        Command(action="stop", target="t2"),
        Command(action="move", target="a3", to="t1"),
        Command(action="reallocate", target="t2", to="t1"),
        Command(action="post", target="t1", title="hint"),
    ],
    ids=lambda command: command.action,
)
async def test_a_steered_run_and_its_rivals_are_read_where_all_stood_before(tmp_path, command):
    async with stored_run(tmp_path / "teams", spec_of(4, 2)) as run:
        for agent, scores in {"a1": (1, 2, 9), "a2": (1, 1), "a3": (3, 4), "a4": (1, 1, 9)}.items():
            await work(run, agent, *scores)
        await run.writer.changes(Change(command))
        await work(run, "a2", 9, 9)
    async with stored_run(tmp_path / "solo", spec_of(2, 1)) as run:
        await work(run, "a1", 1, 5, 9, 9)
        await work(run, "a2", 1, 6, 9, 9)
    found = report(tmp_path)
    assert (scores_of(found, 0), scores_of(found, 1)) == ([5, 6], [2, 4])
    assert [group.read_at.share for group in found.groups] == [0.5, 0.5]
    assert "teams was steered" in found.warnings[0]
    assert "50% of the budget" in found.warnings[0]
    assert [group.mean for group in glance(tmp_path).groups] == [5.5, 3]


async def test_pauses_and_stopping_the_whole_run_are_not_steering(tmp_path):
    async with stored_run(tmp_path, spec_of(1, 1)) as run:
        await run.writer.changes(Change(Command(action="pause", target="t1")))
        await run.writer.changes(Change(Command(action="stop")))
        await work(run, "a1", 1, 2, 3, 4)
    assert scores_of(report(tmp_path)) == [4]


async def test_turns_that_a_reallocation_paid_for_do_not_count(tmp_path):
    async with stored_run(tmp_path, spec_of(2, 1, cell=Cell(name="k1"))) as run:
        await work(run, "a1", 1, 2, 3, 4)
        await run.writer.changes(Change(Command(action="reallocate", target="t2", to="t1")))
        await run.writer.state("a1", "running")
        await work(run, "a1", 9, 9, 9, 9)
    found = report(tmp_path)
    assert (scores_of(found), found.groups[0].cost.tokens) == ([4], 10_000)


async def test_a_lost_team_does_not_hold_the_point_back(tmp_path):
    async with stored_run(tmp_path, spec_of(2, 1)) as run:
        await run.writer.state("a1", "lost", "no container")
        await work(run, "a2", 1, 2)
        await run.writer.changes(Change(Command(action="stop", target="t2")))
    found = report(tmp_path)
    assert (scores_of(found), reasons(found)) == ([2], {"t1": "lost: no container"})


@pytest.mark.parametrize("cell", [Cell(name="k1"), None], ids=["cell", "plain run"])
async def test_a_team_yet_to_begin_holds_only_a_plain_run_at_zero(tmp_path, cell):
    async with stored_run(tmp_path, spec_of(4, 1, cell=cell)) as run:
        await work(run, "a1", 1, 2)
        await run.writer.changes(Change(Command(action="stop", target="t1")))
        await work(run, "a2", 3, 4, 9, 9)
        await work(run, "a3", 5)
        await run.writer.changes(Change(Command(action="stop", target="a3")))
        await run.turn("a3", QUARTER)
    found = report(tmp_path)
    assert scores_of(found) == ([2, 4] if cell else [])
    assert "steered before" in reasons(found)["t3"]
    assert len(reasons(found)) == (2 if cell else 4)


async def test_stopping_a_cells_team_that_has_not_begun_moves_no_reading_point(tmp_path):
    async with stored_run(tmp_path, spec_of(2, 1, cell=Cell(name="k1"))) as run:
        await work(run, "a1", 1)
        await run.writer.changes(Change(Command(action="stop", target="t2")))
        await work(run, "a1", 2, 3, 4)
        await run.writer.state("a1", "finished")
    assert scores_of(report(tmp_path)) == [4]
