"""Bad input and broken servers get a short message with the fix, and cost nothing."""

import asyncio
import socket

import pytest
from aiohttp import web

from tests.support.lab import write_task
from tests.support.scripted import Say, steps


def refusal(done):
    lines = done.stderr[done.stderr.index("error: ") :].splitlines()
    assert 2 <= len(lines) <= 8, lines
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"agents": 25, "team_size": 10}, "Use --agents 20 or 30, or --team-size 5."),
        ({"agents": 0}, "not a whole number above zero"),
        ({"agents": 5000}, "not from 1 to 1,000"),
        ({"working_time": "soon"}, "such as 90s, 20m or 1h30m"),
        ({"cache_ram": "8"}, "such as 512MiB or 2GiB"),
        ({"temperature": "nan"}, "not from 0 to 10"),
        ({"agnets": 4}, "--agents"),
        ({"headless": True, "detach": True}, "Choose one."),
        ({"model": "smollm2-360"}, "Did you mean smollm2-360m?"),
        ({"model": "absent.gguf"}, "absent.gguf"),
        ({"gpus": "99"}, "no usable GPU 99"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_made(lab, options, words):
    assert words in refusal(lab.run(status=2, **options))
    assert not lab.run_folder.exists()


def test_a_misspelt_key_in_task_toml_is_refused_with_the_nearest(lab):
    write_task(lab.task, verifier_keys='timeuot = "5s"')
    message = refusal(lab.run(status=2))
    assert "task.toml" in message
    assert "Did you mean timeout?" in message


def test_an_existing_run_is_never_overwritten(lab, serve):
    server = serve(steps())
    lab.run(server, agents=1, turns=1)
    before = (lab.run_folder / "run.db").read_bytes()
    assert "already holds a run" in refusal(lab.run(server, status=2))
    assert (lab.run_folder / "run.db").read_bytes() == before


@pytest.mark.parametrize(
    ("listening", "words"), [(False, "Start the server"), (True, "raise --server-timeout")]
)
def test_a_dead_or_silent_server_is_found_before_the_run_begins(lab, listening, words):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        if listening:
            held.listen()
        url = f"http://127.0.0.1:{held.getsockname()[1]}/v1"
        done = lab.pat(*lab.arguments(server_timeout="1s"), "--server", url, status=1)
    assert words in refusal(done)
    assert not lab.run_folder.exists()


def test_a_server_that_falls_silent_fails_the_run_which_can_then_be_resumed(lab, serve):
    async def script(asked):
        if asked.turn in (2, 3):
            await asyncio.sleep(600)
        return Say()

    done = lab.run(serve(script), status=1, agents=1, turns=4, server_timeout="1s")
    assert "no answer for 1s" in refusal(done)
    assert (lab.status()["state"], lab.agents()["a1"]["turns"]) == ("failed", 2)
    lab.pat("resume", lab.run_folder)
    assert (lab.status()["state"], lab.agents()["a1"]["turns"]) == ("finished", 4)


def test_a_wrong_key_is_named_as_the_cause(lab, serve):
    lab.environment["PAT_API_KEY"] = "wrong"
    server = serve(lambda _: web.json_response({"error": {"message": "bad key"}}, status=401))
    assert "PAT_API_KEY" in refusal(lab.run(server, status=1, agents=1))
    assert [asked.headers["Authorization"] for asked in server.requests] == ["Bearer wrong"]


def test_an_agent_that_the_server_refuses_is_lost_and_its_team_goes_on(lab, serve):
    server = serve(lambda asked: web.Response(status=400) if asked.number == 1 else Say())
    printed = lab.run(server, agents=2, turns=5).stdout
    assert "lost through no fault of their own: a1" in printed
    assert [agent["state"] for agent in lab.agents().values()] == ["lost", "finished"]


@pytest.mark.parametrize("command", [["status"], ["status", "nowhere"], ["resume", "nowhere"]])
def test_a_missing_run_is_refused(lab, command):
    assert "pat run" in refusal(lab.pat(*command, status=2))


def test_ctl_without_a_run_says_so(lab):
    assert "pat ctl RUN pause" in refusal(lab.pat("ctl", "pause", "t1", status=2))
