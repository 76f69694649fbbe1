import asyncio
import os
import random
import signal
import time
from collections import Counter

import pytest
from aiohttp import web

from pat_tui.control.sending import deliver
from pat_tui.domain.experiment.steering import Command
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from tests.support.lab import VERIFIER, wait_until, write_task
from tests.support.scripted import Say, call, paced, shell, steps, submit


def test_a_call_that_was_cut_off_is_reported_and_not_repeated(lab, serve):
    slow = Say(calls=(*shell("echo ran >> log; sleep 600").calls, *shell("echo next >> log").calls))
    server = serve(steps(slow, shell("cat log")))
    lab.run(server, agents=1, turns=2, detach=True)
    wait_until((lab.run_folder / "workspaces" / "a1" / "log").exists)
    lab.kill()
    lab.pat("resume", lab.run_folder)
    begun, unbegun, log = lab.results()
    assert "may have run in part or in full" in begun
    assert (unbegun, log) == ("This call was interrupted before it ran.", "ran")
    assert [message["content"] for message in server.requests[-1].messages[-2:]] == [begun, unbegun]


def test_a_submission_that_was_waiting_is_judged(lab, serve):
    waiting = "import time\nwhile open('/data/go').read() != 'y': time.sleep(0.1)\n"
    gate = write_task(lab.task, verifier=waiting + VERIFIER) / "data" / "go"
    gate.parent.mkdir()
    gate.write_text("n")
    lab.run(serve(steps(submit(6))), agents=1, turns=1, detach=True)
    wait_until(lambda: lab.value("SELECT count(*) FROM submissions"))
    lab.kill()
    assert lab.rows("SELECT score FROM verdicts") == []
    gate.write_text("y")
    lab.pat("resume", lab.run_folder)
    assert lab.rows("SELECT score FROM verdicts") == [(6,)]


def test_the_wall_time_stops_a_run_resumably(lab, serve):
    server = serve(paced(steps(), 600))
    assert "Continue with: pat resume" in lab.run(server, agents=1, turns=2, wall_time="1s").stdout
    assert lab.status()["state"] == "stopped"
    server.script = steps()
    lab.pat("resume", lab.run_folder, "--wall-time", "1h")
    assert (lab.status()["state"], lab.agents()["a1"]["turns"]) == ("finished", 2)


def test_after_a_stop_a_run_goes_on_with_the_same_context_forum_and_pauses(lab, serve):
    def script(asked):
        post = call("forum_post", title="t", body="b")
        return [post, shell("seq 300"), Say(text="Hm."), call("forum_list")][asked.turn % 4]

    server = serve(paced(script))
    lab.run(server, agents=2, context=4096, detach=True)
    lab.ctl("pause", "a2")
    wait_until(lambda: lab.value("SELECT count(*) FROM compactions WHERE agent = 'a1'"))
    lab.ctl("stop")
    sent, paused = len(server.asked_by(1)), lab.agents()["a2"]

    lab.pat("resume", lab.run_folder, "--detach")
    wait_until(lambda: len(server.asked_by(1)) > sent + 8)
    lab.ctl("stop")
    before, after = (asked.messages for asked in server.asked_by(1)[sent - 1 : sent + 1])
    if before[1] == after[1]:
        assert after[: len(before)] == before
    else:  # compacted at just that turn
        assert before[-1] in after
    assert lab.agents()["a2"] == paused
    assert lab.value("SELECT max(number) - count(*) FROM posts") == 0


def test_a_second_engine_and_a_changed_task_are_refused(lab, serve):
    lab.run(serve(paced(steps())), agents=1, detach=True)
    assert "already running" in lab.pat("resume", lab.run_folder, status=1).stderr
    lab.ctl("stop")
    (lab.task / "verifier" / "verify.py").write_text("pass")
    assert "has changed since" in lab.pat("resume", lab.run_folder, status=2).stderr


def test_the_servers_may_be_resized_but_other_weights_are_refused(lab, hybrid_model, small_model):
    lab.run(model=hybrid_model.path, agents=4, slots=3, cache_ram="64MiB", detach=True)
    lab.ctl("stop")
    plan = lab.pat("resume", lab.run_folder, "--replicas", 2, "--detach").stdout
    assert "Replica 2  3 slots" in plan
    assert "up to 128 MiB of memory" in plan
    lab.ctl("stop")
    done = lab.pat("resume", lab.run_folder, "--model", small_model.path, status=2)
    assert "is not the model that the run began with" in done.stderr


@pytest.mark.timeout(600)
@pytest.mark.long
def test_thirty_kills_lose_and_double_nothing(lab, serve):
    heard, hurry = set(), []

    async def script(asked):
        # A result that reaches the model was acknowledged to the agent.
        results = (message for message in asked.messages if message["role"] == "tool")
        heard.update((f"a{asked.number}", m["tool_call_id"], m["content"]) for m in results)
        await asyncio.sleep(0 if hurry else 0.1)
        mark = asked.number * 10_000 + asked.turn
        if asked.turn % 12 == 3 and not hurry:
            return submit(mark)
        post = call("forum_post", title=str(mark), body="")
        return (
            post if asked.turn % 2 else shell(f"echo {mark} >> log; sleep 0.0{0 if hurry else 5}")
        )

    chance, acknowledged = random.Random(0), []
    lab.run(serve(script), agents=6, team_size=2, turns=300, context="1M", detach=True)
    pid = lab.status()["pid"]
    commands = {
        4: Command(action="pause", target="a1"),
        9: Command(action="move", target="a3", to="t1"),
        14: Command(action="reallocate", target="t3", to="t1"),
        19: Command(action="resume", target="a1"),
    }
    with Reader(RunFolder(lab.run_folder)) as reader:
        for number in range(30):
            command = commands.get(number) or Command(
                action="post", target="t2", title=f"n{number}"
            )
            if number in commands or chance.random() < 0.7:  # the others die as they start
                wait_until(reader.socket)
                time.sleep(chance.uniform(0.5, 1.5))
                asyncio.run(deliver(reader, command))
                acknowledged.append(str(command))
            time.sleep(chance.uniform(0, 0.8))
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not reader.run.has_engine())
            assert [str(entry.command) for entry in reader.interventions()] == acknowledged
            if number == 29:
                hurry.append(True)
            engine = lab.spawn("resume", lab.run_folder)
            pid = engine.pid
            wait_until(reader.socket)
        assert engine.wait() == 0

    assert lab.value("SELECT count(*) FROM engines WHERE outcome = 'interrupted'") == 30
    assert heard <= {*lab.rows("SELECT agent, call_id, result FROM calls")}
    assert any("interrupted" in text for _, _, text in heard)
    posted = "SELECT arguments ->> 'title' FROM calls WHERE result LIKE 'Posted%'"
    operator = [(text.split(": ")[1],) for text in acknowledged if text.startswith("post")]
    assert Counter(lab.rows("SELECT title FROM posts")) == Counter({*lab.rows(posted), *operator})
    scores = [score for (score,) in lab.rows("SELECT score FROM verdicts")]
    assert len(set(scores)) == len(scores) == lab.value("SELECT count(*) FROM submissions")
    assert {float(text.split()[1]) for *_, text in heard if text.startswith("Score")} <= set(scores)
    agents = lab.agents()
    for name, agent in agents.items():
        marks = (lab.run_folder / "workspaces" / name / "log").read_text().split()
        assert len(set(marks)) == len(marks)
        assert agent["turns"] == agent["granted"]["turns"]
        assert agent["generated_tokens"] == 10 * agent["turns"]
    assert sum(agent["turns"] for agent in agents.values()) == 6 * 300
    assert agents["a4"]["turns"] == 300 < agents["a3"]["turns"]
    wait_until(lambda: not lab.processes())
    assert lab.containers() == []


def test_an_agent_that_was_lost_has_its_submission_judged_and_tries_again(lab, serve):
    write_task(lab.task, verifier_keys='when = "deadline"')

    def script(asked):
        first_engine = lab.value("SELECT count(*) FROM engines") == 1
        if asked.number == 2 and first_engine:
            return web.Response(status=400) if asked.turn else submit(9)
        return Say()

    server = serve(script)
    assert "`pat resume` retries them" in lab.run(server, agents=2, turns=3).stdout
    assert (lab.agents()["a2"]["state"], lab.agents()["a2"]["score"]) == ("lost", 9)
    lab.pat("resume", lab.run_folder)
    assert (lab.agents()["a2"]["state"], lab.agents()["a2"]["turns"]) == ("finished", 3)


def test_a_server_that_now_has_another_model_is_refused(lab, serve):
    server = serve(paced(steps()))
    lab.run(server, agents=1, wall_time="0.1s")
    (lab.task / "verifier" / ".verify.py.swp").touch()
    server.models = [{"id": "other"}]
    assert "does not serve scripted" in lab.pat("resume", lab.run_folder, status=2).stderr
