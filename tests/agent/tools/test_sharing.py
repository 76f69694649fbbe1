"""Taking over a submission with `attach` and `checkout`."""

import json

import pytest

from tests.support.directed import Director
from tests.support.lab import VERIFIER, wait_until, write_task
from tests.support.scripted import call, shell, steps, submit, together

# The score depends on every byte.
CHECKSUM = """
import json, pathlib, sys, zlib
print(json.dumps({"score": zlib.crc32(pathlib.Path(sys.argv[-1], "answer").read_bytes())}))
"""
SOLVE = "head -c 50000 /dev/urandom > answer"
NOT_YOURS = "Error: You have no submission with that number"


def answer(lab, agent):
    return (lab.run_folder / "workspaces" / agent / "answer").read_bytes()


def move(lab, director, agent, team):
    """A move takes effect when the agent's turn has ended."""
    lab.ctl("move", agent, team)
    director[agent](call("forum_list"))
    query = "SELECT team FROM memberships WHERE agent = ? ORDER BY id DESC"
    wait_until(lambda: lab.value(query, agent) == team)


@pytest.mark.parametrize("harness", ["native", "codex"])
def test_only_a_teammate_takes_over_a_solution_even_after_a_move_and_a_kill(lab, serve, harness):
    write_task(lab.task, verifier=CHECKSUM)
    say = Director(lab).start(serve, agents=6, team_size=3, harness=harness)
    solve = shell(SOLVE) if harness == "native" else call("exec_command", cmd=SOLVE)
    score = say["a1"](together(solve, call("submit"))).split()[3]
    take_over = together(call("checkout", submission=1), call("submit"))
    assert len(json.dumps(take_over.calls)) < 50  # characters, so fewer tokens
    assert say["a2"](call("checkout", submission=1)).startswith(NOT_YOURS)
    assert "of yours" in say["a2"](call("forum_post", title="His", body="", attach=1))
    say["a1"](call("forum_post", title="Mine", body="", attach=1))

    assert "submission 1 attached, unread): Mine" in say["a2"](call("forum_list"))
    assert f"(score {score[:-1]}), checkout submission 1" in say["a2"](call("forum_read", id=1))
    assert say["a2"](take_over) == f"Submission 2. Score: {score} A new best for you."
    assert say["a4"](call("checkout", submission=1)).startswith(NOT_YOURS)

    move(lab, say, "a3", "t2")
    move(lab, say, "a5", "t1")
    assert say["a3"](call("checkout", submission=1)).startswith(NOT_YOURS)
    assert say["a5"](take_over).startswith(f"Submission 3. Score: {score}")

    move(lab, say, "a6", "t1")
    lab.kill()
    lab.pat("resume", lab.run_folder, "--detach")
    assert say["a6"](take_over).startswith(f"Submission 4. Score: {score}")
    for outsider in ("a3", "a4"):
        assert say[outsider](call("checkout", submission=1)).startswith(NOT_YOURS)
        assert answer(lab, outsider) == b"start"
    assert {answer(lab, agent) for agent in ("a2", "a5", "a6")} == {answer(lab, "a1")}
    assert [team["checkouts"] for team in lab.status()["teams"]] == [3, 0]
    records = map(
        json.loads, lab.pat("export", lab.run_folder, "--format=jsonl").stdout.splitlines()
    )
    ancestry = [(r["agent"], r["author"], r["submission"]) for r in records if "author" in r]
    assert ancestry == [("a2", "a1", 1), ("a5", "a1", 1), ("a6", "a1", 1)]


def test_with_text_only_an_agent_gets_back_its_own_files_and_nobody_elses(lab, serve):
    say = Director(lab).start(serve, agents=4, team_size=2, sharing="text")
    say["a1"](submit(7))
    assert "you gave attach" in say["a1"](call("forum_post", title="Mine", body="", attach=1))
    say["a1"](call("forum_post", title="Mine", body=""))
    move(lab, say, "a3", "t1")
    for restart in (False, True):
        if restart:
            lab.kill()
            lab.pat("resume", lab.run_folder, "--detach")
        for agent in ("a2", "a3"):
            assert say[agent](call("checkout", submission=1)) == f"{NOT_YOURS}."
        say["a1"](shell("echo 0 > answer"))
        say["a1"](call("checkout", submission="#1"))
        assert answer(lab, "a1") == b"7"
    assert "attach" not in json.dumps(say.server.requests[0].body)


def test_a_checkout_replaces_links_and_stays_inside_the_workspace(lab, serve):
    (outside := lab.folder / "outside").mkdir()
    (outside / "answer").write_text("kept")
    links = f"rm answer; ln -s {outside}/answer answer; ln -s {outside} old"
    folders = (None, "old", "/workspace/a/b", "../a2", "/tmp", "x/../..", "~")
    checkouts = [call("checkout", submission=1, into=folder) for folder in folders]
    script = steps(submit(7), shell(links), *checkouts, shell("echo 1 >> old/answer && cat a/b/*"))
    lab.run(serve(script), agents=1, turns=len(folders) + 3)
    *results, changed = lab.results()[3:]
    copied = [f"Copied submission 1: {folder}answer" for folder in ("", "old/", "a/b/")]
    assert (
        results
        == copied + ["Error: into must be a folder within /workspace, with no .. in it."] * 4
    )
    assert (changed, answer(lab, "a1"), (outside / "answer").read_text()) == ("7", b"7", "kept")


def test_a_checkout_does_not_get_round_the_limit_on_disk(lab, serve):
    write_task(lab.task, verifier=CHECKSUM, more='[environment]\ndisk = "4MiB"')
    big = together(shell("head -c 3000000 /dev/urandom > answer"), call("submit"))
    copies = together(*(call("checkout", submission=1, into=f"copy{n}") for n in range(8)))
    lab.run(serve(steps(big, copies)), agents=1, turns=2)
    assert "over its limit" in lab.results()[-1]
    assert len(list((lab.run_folder / "workspaces" / "a1").glob("copy*"))) == 1


def test_make_sees_which_file_is_newer_in_a_submission_and_in_its_checkout(lab, serve):
    verifier = VERIFIER.replace('"answer"', '"answer", "built"')
    write_task(lab.task, verifier=verifier, submission='run = "make -C answer"')
    (lab.task / "workspace" / "answer").unlink()
    # Copied in the order of their names, the old built file would be the newer.
    files = (
        "printf 'built: a\\n\\tcp a built' > Makefile; echo 1 > built; touch -d 2020-01-01 built"
    )
    script = steps(
        together(shell(f"mkdir answer; cd answer; {files}; echo 2 > a"), call("submit")),
        together(call("checkout", submission=1), shell("make -sC answer; cat answer/built")),
    )
    lab.run(serve(script), agents=1, turns=2)
    assert lab.results()[1].startswith("Submission 1. Score: 2.")
    assert lab.results()[-1] == "2"
