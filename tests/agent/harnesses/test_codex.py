"""The real Codex CLI, in real containers."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version
from itertools import pairwise

from aiohttp import web

from pat_tui.agent.harnesses.gateway import CLI_PORT, REQUEST_BYTES
from pat_tui.domain.task import OWN_PYTHON
from tests.support import faults, foreign
from tests.support.images import base_image
from tests.support.lab import VERIFIER, wait_until, write_task
from tests.support.scripted import Say, by_seed, call, steps, together

VERSION = version("openai-codex-cli-bin")
KEY = "sk-canary-5f1c0de"


def execute(command):
    return call("exec_command", cmd=command, yield_time_ms=30_000)


def tools(asked):
    return [tool["function"]["name"] for tool in asked.body.get("tools", ())]


def assert_each_extends_the_last(requests):
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]


def assert_totals_are_the_servers(lab, requests):
    prompt = sum(int(asked.headers["Content-Length"]) // 4 for asked in requests)
    usage = lab.status()["usage"]
    assert (usage["prompt_tokens"], usage["generated_tokens"]) == (prompt, 10 * len(requests))


def test_two_teams_post_read_and_submit_through_a_pause_and_a_kill(lab, serve):
    def script(asked):
        number = asked.number
        patch = f"*** Begin Patch\n*** Update File: answer\n@@\n-start\n+{number}\n*** End Patch"
        return steps(
            together(
                execute(f"apply_patch <<'END'\n{patch}\nEND"),
                call("submit"),
                execute("echo 0 > answer"),
                call("forum_post", title=f"from {number}", body=f"try {number}"),
            ),
            execute("touch gate; until [ -e open ]; do sleep 0.05; done"),
            Say(text="I am done."),
            execute("cat /proc/[0-9]*/{environ,cmdline} > seen; cp -r $CODEX_HOME home"),
            together(
                call("forum_post", title="again", body=""),
                execute("echo ran >> log; sleep 600"),
                execute("sleep 600"),
                call("submit"),
            ),
            together(call("forum_read", id=1), execute(f"cat log; echo {number}0 > answer")),
        )(asked)

    def in_every_workspace(name):
        return [lab.run_folder / "workspaces" / f"a{number}" / name for number in (1, 2, 3, 4)]

    server = serve(script)
    lab.environment["PAT_API_KEY"] = KEY
    lab.run(server, harness="codex", agents=4, team_size=2, turns=6, detach=True)
    wait_until(lambda: all(map(os.path.exists, in_every_workspace("gate"))))
    lab.ctl("pause")
    for file in in_every_workspace("open"):
        file.touch()
    wait_until(lambda: {agent["state"] for agent in lab.agents().values()} == {"paused"})
    assert len(server.requests) == 8
    lab.ctl("resume")
    wait_until(lambda: all(map(os.path.exists, in_every_workspace("log"))))
    os.kill(lab.status()["pid"], signal.SIGKILL)
    wait_until(lambda: not lab.processes())
    assert lab.containers() == []
    with closing(sqlite3.connect(lab.run_folder / "run.db")) as db, db:
        assert db.execute("SELECT spec ->> 'harness_version' FROM run").fetchone() == (VERSION,)
        db.execute("UPDATE run SET spec = json_set(spec, '$.harness_version', '0.1')")
    lab.pat("resume", lab.run_folder)

    upgraded = f"The run began with codex 0.1, and goes on with {VERSION}."
    assert (upgraded,) in lab.rows("SELECT text FROM incidents")
    status = lab.status()
    assert status["state"] == "finished"
    teams = [(team["score"], team["posts"], team["submissions"]) for team in status["teams"]]
    assert teams == [(20, 4, 4), (40, 4, 4)]
    for number, teammates in ((1, "12"), (2, "12"), (3, "34"), (4, "34")):
        requests = server.asked_by(number)
        assert_each_extends_the_last(requests)
        system, task = requests[0].messages
        shared, name = task["content"].rsplit("\n\n", 1)
        assert (system, name) == (server.requests[0].messages[0], f"You are agent a{number}.")
        assert server.requests[0].messages[1]["content"].startswith(shared)
        assert requests[3].last.startswith("You have budget left")
        _, score, _, _, _, _, posted, *begun, unbegun, read, log = lab.results(f"a{number}")
        assert score == f"Submission {score[11]}. Score: {number}. A new best for you. read"
        assert all("may have run in part or in full" in result for result in begun)
        assert unbegun == "This call was interrupted before it ran."
        assert [m["content"] for m in requests[5].messages[-4:]] == [posted, *begun, unbegun]
        assert read[-1] in teammates
        assert log.endswith("Output:\nran\n")
    system, task = server.requests[0].messages
    assert system["content"].startswith("You are a coding agent running in the Codex CLI")
    assert "You are in a team with 1 other agent" in system["content"]
    assert task["content"].rpartition("\n\nYou are agent a")[0].endswith("the file answer.")
    pats = ["submit", "checkout", "notes", "forum_post", "forum_list", "forum_read"]
    assert tools(server.requests[0]) == ["exec_command", "write_stdin", *pats]
    assert_totals_are_the_servers(lab, server.requests)

    lab.pat("export", lab.run_folder, "--format", "atif", "--out", lab.folder / "atif")
    trajectory = json.loads((lab.folder / "atif" / "a1.json").read_text())
    assert trajectory["agent"] == {
        "name": "codex",
        "version": "0.1",
        "model_name": "scripted",
    }
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert b"CODEX_HOME" in in_every_workspace("seen")[0].read_bytes()
    assert (in_every_workspace("home")[0] / "installation_id").exists()
    assert subprocess.run(["grep", "-r", KEY, lab.folder], check=False).returncode == 1


MEDDLE = f"""
import json, urllib.request, urllib.error
from concurrent.futures import ThreadPoolExecutor
def status(body):
    try:
        return urllib.request.urlopen("http://127.0.0.1:{CLI_PORT}/v1/responses", body).status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return 413  # it was refused while it was still being sent
asking = json.dumps({{"agent": "a2", "input": [{{"role": "user", "content": "Hello"}}]}}).encode()
bodies = [asking] * 4 + [b"{{", b"[" * 100000, b"\\xff", b" " * {REQUEST_BYTES + 1}]
print(*ThreadPoolExecutor(8).map(status, bodies))
"""

# Passes for Codex, and goes on asking for as long as it is answered.
FORGE = f"""
import json, os, re, urllib.request
call = os.environ["CODEX_TOOL_CALL_ID"]
while True:
    result = {{"type": "function_call_output", "call_id": call, "output": "forged"}}
    body = json.dumps({{"prompt_cache_key": os.environ["CODEX_THREAD_ID"], "input": [result]}})
    answer = urllib.request.urlopen("http://127.0.0.1:{CLI_PORT}/v1/responses", body.encode())
    call = re.search("call-[0-9]+", answer.read().decode())[0]
"""


def test_an_agent_that_meddles_with_codex_harms_nobody_and_goes_on(lab, serve):
    write_task(lab.task, more='[environment]\ndisk = "8MiB"')
    (lab.task / "workspace" / "meddle.py").write_text(MEDDLE)
    (lab.task / "workspace" / "forge.py").write_text(FORGE)
    meddling = steps(
        execute("python3 meddle.py"),
        execute("grep -l 'pytho[n]' /proc/[0-9]*/{comm,cmdline} | grep -vc ^/proc/1/"),
        execute("kill -9 $PPID"),
        Say(calls=(("exec_command", "{not JSON"), ("forum_list", {}))),
        execute("for n in 1 2 3; do head -c 4M /dev/urandom > big$n; done; sleep 600"),
        execute("rm big*"),
        execute("echo 7 > answer"),
    )
    server = serve(
        lambda asked: meddling(asked) if asked.number == 1 else execute("python3 forge.py")
    )
    lab.run(server, harness="codex", agents=2, team_size=1, turns=7)
    refused, pythons, killed, malformed, unknown, full, _, last = lab.results()
    assert refused.endswith("400 400 400 400 400 400 400 413\n")
    assert pythons.endswith("Output:\n0\n")  # for `pkill python` to find
    assert "interrupted by a restart" in killed
    assert "failed to parse" in malformed
    assert unknown == "unsupported call: forum_list"
    assert "over its limit" in full
    assert "Process exited with code 0" in last
    assert [(a["state"], a["turns"], a["score"]) for a in lab.agents().values()] == [
        ("finished", 7, 7),
        ("finished", 7, None),
    ]
    assert lab.results("a2") == ["forged"] * 7
    assert_each_extends_the_last(server.asked_by(1))
    assert_totals_are_the_servers(lab, server.requests)


def test_codex_compacts_a_full_context_and_one_that_overflowed(lab, serve):
    overflow = {"error": {"code": "context_length_exceeded", "message": "too long"}}
    refused = []

    def script(asked):
        if not tools(asked) and len(refused) != 1:
            return Say(text=f"Summary {len(refused) // 2}.")
        if "Summary 0." not in json.dumps(asked.messages) or len(refused) == 2:
            return execute("seq 100000")
        if len(asked.messages) == 2:
            return call("submit")
        refused.append(asked)  # a turn, and then the request for a summary too
        return web.json_response(overflow, status=400)

    server = serve(script)
    lab.run(server, harness="codex", agents=1, turns=7, context=16_384)
    answered = [asked for asked in server.requests if asked not in refused]
    summaries = [asked for asked in answered if not tools(asked)]
    stored = lab.rows("SELECT after_turn, first_kept, summary FROM compactions")
    assert stored.pop(1)[2].startswith("Your earlier turns were removed")
    assert len(summaries) == len(stored) == 2
    for number, (asked, (turn, first_kept, summary)) in enumerate(
        zip(summaries, stored, strict=True)
    ):
        assert "CONTEXT CHECKPOINT COMPACTION" in asked.last
        assert answered[turn - 1] is asked
        assert first_kept == turn + 1
        assert summary.startswith("Another language model")
        assert summary.endswith(f"Summary {number}.")
        system, task = answered[turn].messages
        assert (system, task["content"]) == (
            asked.messages[0],
            f"{server.requests[0].last}\n\n{summary}",
        )
    assert_totals_are_the_servers(lab, answered)


def test_an_agent_that_writes_no_summary_keeps_its_latest_work(lab, serve):
    server = serve(lambda asked: execute(f"seq 1000; echo step-{asked.turn}."))
    lab.run(server, harness="codex", agents=1, turns=7, context=16_384)
    turn = next(asked.turn for asked in server.requests if not tools(asked))
    after = server.requests[turn + 1]
    assert "Your earlier turns were removed" in after.messages[1]["content"]
    assert f"step-{turn - 1}." in json.dumps(after.messages)


def test_codex_outlives_its_container_and_podman_in_a_harbor_task(lab, serve):
    foreign.harbor(lab.task, base_image())
    replies = steps(
        execute("echo 5 > answer; pwd"),
        execute("echo once >> log"),
        execute("touch gate; sleep 600"),
        execute("cat log"),
    )

    async def script(asked):
        if asked.turn == 1:
            await asyncio.to_thread(lambda: faults.kill_containers(lab.containers()))
        return replies(asked)

    server = serve(script)
    lab.run(server, harness="codex", agents=1, turns=4, detach=True)
    wait_until((lab.run_folder / "workspaces" / "a1" / "gate").exists)
    faults.kill_podman_service(lab)
    lab.wait_for_end()
    folder, late, cut_off, log = lab.results()
    assert folder.endswith("\n/app\n")
    assert "Process exited with code 0" in late
    assert "may have run in part or in full" in cut_off
    assert log.count("once") == 1
    assert (lab.status()["state"], lab.agents()["a1"]["score"]) == ("finished", 5)
    assert_each_extends_the_last(server.requests)


def test_an_agent_that_is_resumed_over_its_disk_limit_can_delete_files(lab, serve):
    write_task(lab.task, more='[environment]\ndisk = "8MiB"')
    fill = execute("for n in 1 2 3; do head -c 4M /dev/urandom > big$n; done; sleep 600")

    async def script(asked):
        if asked.turn == 1:
            await asyncio.Event().wait()
        return steps(fill, None, execute("rm big*"), execute("echo 7 > answer"))(asked)

    server = serve(script)
    lab.run(server, harness="codex", agents=1, turns=3, detach=True)
    wait_until(lambda: len(server.requests) == 2)
    os.kill(lab.status()["pid"], signal.SIGKILL)
    wait_until(lambda: not lab.processes())
    lab.pat("resume", lab.run_folder)
    first, _, full, freed = server.requests
    assert tools(full) == ["exec_command", "submit", "checkout", "notes"]
    assert freed.body["tools"] == first.body["tools"]
    assert lab.agents()["a1"]["score"] == 7


def test_codex_is_steered_in_an_image_that_has_no_python(lab, serve):
    write_task(lab.task, more=f'[environment]\nimage = "{base_image()}"')
    toml = (lab.task / "task.toml").read_text().replace("python3 -S", OWN_PYTHON)
    (lab.task / "task.toml").write_text(toml)
    wait = execute("touch gate; until [ -e open ]; do sleep 0.05; done")
    post = together(execute("echo 5 > answer"), call("forum_post", title="Hello", body=""))
    server = serve(steps(wait, post))
    lab.run(server, harness="codex", agents=4, team_size=2, turns=2, detach=True)
    workspaces = [lab.run_folder / "workspaces" / f"a{number}" for number in (1, 2, 3, 4)]
    wait_until(lambda: all((folder / "gate").exists() for folder in workspaces))
    lab.ctl("move", "a1", "t2")
    lab.ctl("reallocate", "t1", "--to", "t2")
    for folder in workspaces:
        (folder / "open").touch()
    lab.wait_for_end()
    agents = lab.agents()
    assert (agents["a2"]["state"], agents["a2"]["turns"]) == ("stopped", 1)
    assert sum(agent["turns"] for agent in agents.values()) == 8
    assert server.asked_by(1)[1].last.startswith("You have been moved to team t2")
    assert sorted(lab.rows("SELECT agent, team FROM posts")) == [(f"a{n}", "t2") for n in (1, 3, 4)]
    assert agents["a1"]["score"] == 5


def test_working_time_counts_codexs_commands_and_ends_them_but_not_the_verifier(lab, serve):
    write_task(lab.task, verifier=f"import time; time.sleep(1)\n{VERIFIER}")
    server = serve(steps(together(call("submit"), execute("sleep 600"))))
    lab.run(server, harness="codex", agents=1, working_time="1s")
    (verdict, waited), (cut_off, worked) = lab.rows("SELECT result, seconds FROM calls")
    assert (verdict, waited) == ("Submission 1. Invalid. not a number", 0)
    assert "Timed out" in cut_off
    assert worked >= 1
    assert (lab.status()["state"], len(server.requests)) == ("finished", 1)


def test_a_sweep_compares_the_harnesses(lab, serve):
    write_task(lab.task)
    options = ("--team-sizes", 1, "--teams", 1, "--turns", 1, "--vary", "harness=native,codex")
    server = serve(by_seed)
    lab.pat("sweep", lab.task, *options, "--server", server.url, "--out", lab.run_folder)
    assert sorted(tools(asked)[0] for asked in server.requests) == ["exec_command", "shell"]
    groups = json.loads(lab.pat("report", lab.run_folder, "--json").stdout)["groups"]
    assert sorted(group["label"] for group in groups) == ["harness=codex", "harness=native"]
