import pytest

from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.status import Best
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.machine import MachineSample
from pat_tui.domain.verdict import Verdict
from pat_tui.store.database import update_database
from pat_tui.store.reader import Reader
from tests.support.stored_run import run_spec, stored_run


@pytest.fixture
async def run(tmp_path):
    """Three teams of two, with 10,000 tokens for each agent."""
    async with stored_run(tmp_path) as run:
        yield run


def status(run):
    with Reader(run.folder) as reader:
        return reader.status()


def leaderboard(run):
    return [(team.id, team.score) for team in status(run).leaderboard]


async def test_a_new_run_has_no_score_and_keeps_its_teams_in_order(tmp_path):
    async with stored_run(tmp_path, run_spec(agents=12, team_size=1)) as run:
        assert (status(run).state, status(run).best) == ("running", None)
        assert leaderboard(run) == [(f"t{number}", None) for number in range(1, 13)]


async def test_totals_and_budgets_are_derived_from_the_turns(run):
    await run.turn("a1", Usage(100, 0, 1000), seconds=2)
    await run.turn("a1", Usage(1200, 1100, 1500), seconds=3)
    await run.turn("a3", Usage(100, 50, 12_000))
    now = status(run)
    first = now.teams[0].agents[0]
    assert now.usage == Usage(1400, 1150, 14_500)
    assert (first.turns, first.generated_tokens, first.context_tokens) == (2, 2500, 2700)
    assert (first.working_seconds, first.budget_used) == (5, 0.25)
    assert [team.budget_used for team in now.teams] == [0.125, 0.5, 0]


async def test_a_reply_that_has_not_ended_shows_as_progress_and_is_counted_once(run):
    await run.turn("a1", Usage(100, 0, 1000))
    await run.writer.machine(MachineSample(0, 0, 0, ()), {"a1": 1500, "a3": 500})
    now = status(run)
    first = now.teams[0].agents[0]
    assert (first.generated_tokens, first.budget_used, first.pending_tokens) == (1000, 0.1, 1500)
    assert (now.teams[0].budget_used, now.tokens_so_far) == (0.125, 3000)
    await run.turn("a1", Usage(100, 0, 1600))
    assert (status(run).pending_tokens, status(run).tokens_so_far) == (500, 3100)
    await run.writer.engine_ended("stopped", None)
    assert status(run).pending_tokens == 0


async def test_a_forfeit_does_not_count_as_a_grant(run):
    await run.turn("a1", Usage(0, 0, 2500))
    await run.writer.changes(Change(Command(action="stop", target="a1", key="k")))
    await run.writer.closed("a1", "stopped", Budget(tokens=7500), (), "k")
    agent = status(run).teams[0].agents[0]
    assert (agent.state, agent.budget_used) == ("stopped", 0.25)


@pytest.mark.parametrize(
    ("direction", "expected"),
    [
        ("maximize", [("t2", 0.0), ("t3", -1.0), ("t1", None)]),
        ("minimize", [("t3", -5.0), ("t2", 0.0), ("t1", None)]),
    ],
)
async def test_teams_rank_by_their_best_score_and_any_score_beats_none(
    tmp_path, direction, expected
):
    async with stored_run(tmp_path, run_spec(direction=direction)) as run:
        await run.submit("a1", Verdict.invalid("overlap"))
        for agent, score in (("a5", -1), ("a6", -5), ("a3", 0), ("a5", -3)):
            await run.score(agent, score)
        assert leaderboard(run) == expected
        assert status(run).best.score == expected[0][1]


async def test_of_equal_scores_the_one_verified_first_wins(run):
    for agent, score in (("a1", 1), ("a6", 1), ("a6", 2), ("a1", 2), ("a5", 2), ("a6", 2)):
        await run.score(agent, score)
    assert status(run).best == Best("t3", "a6", 2, str(run.folder.submission("a6", 2)))
    assert leaderboard(run) == [("t3", 2), ("t1", 2), ("t2", None)]


async def test_a_verifier_error_is_counted_and_costs_no_earlier_score(run):
    await run.score("a1", 3)
    await run.submit("a1", Verdict.error("crashed"))
    now = status(run)
    assert (now.verifier_errors, now.teams[0].score, now.teams[0].submissions) == (1, 3, 2)


@pytest.mark.parametrize(
    ("outcome", "state", "unfinished"),
    [(None, "interrupted", "stopped"), ("stopped",) * 3, ("failed", "failed", "lost")],
)
async def test_a_run_cut_short_does_not_claim_to_be_finished(tmp_path, outcome, state, unfinished):
    async with stored_run(tmp_path) as run:
        for agent in ("a1", "a2", "a3"):
            await run.writer.state(agent, "finished")
        if outcome:
            await run.writer.engine_ended(outcome, None)
    now = status(run)
    assert (now.state, now.pid) == (state, None)
    assert [team.state for team in now.teams] == ["finished", unfinished, unfinished]


async def test_stopping_the_whole_run_is_no_intervention(run):
    await run.writer.changes(Change(Command(action="stop")))
    await run.writer.changes(Change(Command(action="stop", target="t1")))
    assert status(run).interventions == 1


async def test_a_finished_run_that_is_given_more_teams_has_work_again(tmp_path):
    async with stored_run(tmp_path, run_spec(2, 2)) as run:
        await run.finish()
    update_database(run.folder, run_spec(4, 2))
    with Reader(run.folder) as reader:
        assert (reader.status().state, reader.status().has_work) == ("stopped", True)
