"""Whole runs against a scripted server, in real containers."""

import json
import re
from pathlib import Path

import pytest

from tests.support.lab import write_task
from tests.support.scripted import Say, busy, call, shell, steps, submit


@pytest.mark.parametrize(
    "size", [10, pytest.param(1, marks=pytest.mark.long), pytest.param(100, marks=pytest.mark.long)]
)
def test_a_hundred_agents_finish_with_the_right_winner_and_no_word_between_teams(lab, serve, size):
    def team_of(number):
        return (number - 1) // size + 1

    def script(asked):
        number = asked.number
        # Every fifth agent submits, which keeps the verifier's containers to a minute.
        scoring = submit(number * 37 % 101) if number % 5 == 0 else shell("cat answer")
        posting = call("forum_post", title=f"canary-{number}", body=f"canary-{number}")
        sharing = [posting, call("forum_list"), call("forum_read", id=1)]
        return steps(scoring, *(sharing if size > 1 else [busy()] * 3))(asked)

    server = serve(script)
    printed = lab.run(server, agents=100, team_size=size, turns=5).stdout

    status = lab.status()
    assert status["state"] == "finished"
    assert len(status["teams"]) == 100 // size
    assert {agent["turns"] for agent in lab.agents().values()} == {5}
    best = status["best"]
    assert (best["team"], best["agent"], best["score"]) == (f"t{team_of(30)}", "a30", 100)
    assert Path(best["files"], "answer").read_text() == "100"
    assert f"Winner: team t{team_of(30)} (agent a30), score 100\nFiles: {best['files']}" in printed
    for number in range(1, 101):
        sent = json.dumps([asked.body for asked in server.asked_by(number)])
        heard = {team_of(int(author)) for author in re.findall(r"canary-(\d+)", sent)}
        assert heard == ({team_of(number)} if size > 1 else set())
        assert bool(re.search("forum|team|peer|other agent|post", sent, re.I)) == (size > 1)
    assert {team["posts"] for team in status["teams"]} == {size if size > 1 else 0}


def test_a_post_carries_its_authors_best_score_at_that_moment(lab, serve):
    posts = [call("forum_post", title=f"p{n}", body="b", reply_to=n - 1) for n in (1, 2, 3)]
    first = steps(posts[0], submit(7), posts[1], submit(3), posts[2], call("forum_list"))
    lab.run(serve(lambda a: first(a) if a.number == 1 else Say()), agents=2, turns=6)
    assert lab.results()[-1].splitlines() == [
        "3 posts:",
        "#1 by a1 (score none): p1",
        "#2 by a1 (score 7, reply to #1): p2",
        "#3 by a1 (score 7, reply to #2): p3",
    ]


def test_nothing_of_a_forum_is_pushed_to_an_agent_that_does_not_ask(lab, serve):
    post = call("forum_post", title="canary", body="canary")
    server = serve(lambda asked: post if asked.number == 1 else shell("true"))
    lab.run(server, agents=2, turns=8)
    assert lab.status()["teams"][0]["posts"] == 8
    assert "canary" not in json.dumps(server.asked_by(2)[-1].body)


def test_an_unchanged_snapshot_is_judged_once_and_metrics_stay_hidden(lab, serve):
    server = serve(steps(submit(1), submit(2), submit(1)))
    lab.run(server, agents=1, turns=4)
    assert lab.results()[-1] == (
        "Submission 1. Same files as before. Score: 1. No better than your best. read"
    )
    assert lab.rows("SELECT score, metrics ->> 'holdout' FROM verdicts") == [
        (1, 7654321),
        (2, 7654321),
    ]
    assert "7654321" not in json.dumps(server.requests[-1].body)


def test_a_workspace_is_submitted_at_the_end_only_if_it_has_changed(lab, serve):
    work = {1: shell("echo 9 > answer"), 2: shell("touch other"), 3: submit(4)}
    lab.run(serve(lambda asked: work[asked.number]), agents=3, team_size=1, turns=1)
    submissions = lab.rows("SELECT agent, automatic FROM submissions ORDER BY agent")
    assert submissions == [("a1", 1), ("a3", 0)]
    assert lab.status()["best"]["score"] == 9


def test_with_a_deadline_only_the_last_snapshot_is_judged(lab, serve):
    write_task(lab.task, verifier_keys='when = "deadline"')
    lab.run(serve(steps(submit(9), submit(2))), agents=1, turns=3)
    assert lab.results()[1].startswith("Submission 1. Received.")
    assert lab.rows("SELECT submission, score FROM verdicts") == [(2, 2)]


def test_a_minimized_score_wins_by_being_lowest_and_any_score_beats_none(lab, serve):
    write_task(lab.task, more='[score]\ndirection = "minimize"\nfailure_score = 0')
    answers = {1: "x", 2: 5, 3: 3}
    lab.run(serve(lambda asked: submit(answers[asked.number])), agents=3, team_size=1, turns=1)
    assert [team["rank"] for team in lab.status()["teams"]] == [3, 2, 1]


@pytest.mark.parametrize(
    ("budget", "turns", "tokens"),
    [
        ({"tokens": 25, "turns": 9}, 3, 25),
        ({"tokens": 900, "turns": 2}, 2, 20),
        ({"working_time": "3s", "turns": 9}, 2, 20),
    ],
)
def test_the_first_budget_reached_ends_an_agent(lab, serve, budget, turns, tokens):
    lab.run(
        serve(lambda _: shell("sleep 2" if "working_time" in budget else "true")),
        agents=1,
        **budget,
    )
    agent = lab.agents()["a1"]
    assert (agent["state"], agent["turns"], agent["generated_tokens"]) == (
        "finished",
        turns,
        tokens,
    )


def test_waiting_for_a_verifier_costs_no_working_time(lab, serve):
    write_task(lab.task, verifier="import time; time.sleep(3); print('{\"score\": 1}')")
    lab.run(serve(steps(submit(1))), agents=1, turns=2, working_time="2s")
    assert lab.agents()["a1"]["turns"] == 2


def test_a_failing_verifier_is_shown_loudly_and_never_to_the_agent(lab, serve):
    write_task(lab.task, verifier="raise SystemExit('the key is hunter2')")
    server = serve(steps(submit(1)))
    printed = lab.run(server, agents=1, turns=2).stdout
    assert "VERIFIER ERROR" in printed
    assert "hunter2" in printed
    assert "hunter2" not in json.dumps(server.requests[-1].body)
    assert (lab.status()["best"], lab.status()["verifier_errors"]) == (None, 1)


def test_an_agents_words_are_inert_in_headless_output(lab, serve):
    title = "\x1b[2J\x1b]0;owned\x07 [bold]宽[/] \x9b \u202e"
    server = serve(steps(call("forum_post", title=title, body="x" * 64_000)))
    printed = lab.run(server, agents=2, turns=1).stdout
    assert r"\x1b[2J\x1b]0;owned\x07 [bold]宽[/] \x9b \u202e" in printed
    assert not set(printed) & set("\x1b\x07\x9b\u202e")


def test_editing_the_verifier_during_a_run_changes_no_score(lab, serve):
    def script(_):
        (lab.task / "verifier" / "verify.py").write_text("print('{\"score\": 999}')")
        return submit(1)

    lab.run(serve(script), agents=1, turns=1)
    assert lab.status()["best"]["score"] == 1


def test_no_two_turns_of_a_run_share_a_seed(lab, serve):
    server = serve(steps())
    lab.run(server, agents=3, turns=4)
    assert len({asked.body["seed"] for asked in server.requests}) == 12
