"""No quirk of a server loses an agent, or uses up a budget in silence."""

import pytest
from aiohttp import web

from pat_tui.domain.experiment.health import RecentTurns
from tests.support.lab import wait_until
from tests.support.scripted import Say, call, shell

XML = "<tool_call>\n<function=shell>\n<parameter=command>\necho {}\n</parameter>\n</function>"
JSON = '{{"name": "shell", "arguments": {{"command": "echo {}"}}}}\n</tool_call>'
PARSER_ERROR = {"error": {"message": "error parsing tool call: unexpected end of JSON input"}}


def test_a_call_that_arrives_as_text_runs_and_goes_back_as_a_call(lab, serve):
    server = serve(lambda asked: Say(text=[XML, JSON][asked.turn % 2].format(asked.turn)))
    said = lab.run(server, agents=1, turns=40).stdout
    assert lab.results() == [str(turn) for turn in range(40)]
    assert said.count("tool-call parser") == 1
    reply = server.requests[1].messages[2]
    assert (reply["content"], reply["tool_calls"][0]["function"]["name"]) == ("", "shell")


@pytest.mark.parametrize(
    ("reply", "cause", "told"),
    [
        (Say(), "replies are empty", "Continue"),
        (Say(text="<tool_call>ls</tool_call>"), "tool-call parser", "could not be read"),
        (Say(text="So", finish="length"), "--reasoning-tokens", "cut off"),
        (call("browse"), "calls are malformed", "no such tool"),
    ],
)
def test_a_run_whose_turns_run_nothing_pauses_until_it_is_resumed(lab, serve, reply, cause, told):
    server = serve(lambda _: reply)
    lab.run(server, agents=2, turns=50, detach=True)
    status = wait_until(lambda: (now := lab.status())["state"] == "paused" and now)
    assert "turns ran no call" in status["error"]
    assert cause in lab.pat("status", lab.run_folder).stdout
    assert told in server.requests[-1].last
    assert 30 <= len(server.requests) <= 32
    lab.ctl("resume")
    lab.wait_for_end()
    status = lab.status()
    assert (status["state"], status["error"]) == ("finished", None)
    assert status["health"]["ran_nothing"] + status["health"]["cut_off"] == 100


def test_one_idle_agent_with_quick_turns_does_not_pause_those_that_work():
    recent = RecentTurns()
    for agent, outcome in [("a1", "worked"), ("a2", "worked"), *[("a3", "text")] * 200]:
        recent.add(agent, outcome)
    assert recent.trouble() is None


def test_an_agent_goes_on_after_the_parser_has_failed_seven_times(lab, serve):
    def script(asked):
        failing = 1 <= asked.turn <= 7
        return web.json_response(PARSER_ERROR, status=500) if failing else shell("echo fine")

    server = serve(script)
    lab.run(server, agents=1, turns=3)
    assert (lab.agents()["a1"]["state"], lab.results()) == ("finished", ["fine"] * 3)
    assert lab.rows("SELECT * FROM compactions") == []


def test_turns_that_the_server_can_never_take_are_dropped_and_the_agent_goes_on(lab, serve):
    def script(asked):
        if any("poison" in str(message.get("tool_calls")) for message in asked.messages):
            return web.json_response(PARSER_ERROR, status=500)
        return shell("echo fine" if asked.turn else "echo poison")

    lab.run(serve(script), agents=1, turns=3)
    assert lab.results() == ["poison", "fine", "fine"]


def test_an_agent_that_is_lost_all_the_same_keeps_its_turns(lab, serve):
    def script(asked):
        return web.json_response(PARSER_ERROR, status=500) if asked.turn else shell("echo fine")

    server = serve(script)
    lab.run(server, status=1, agents=1, turns=2)
    server.script = lambda _: Say()
    lab.pat("resume", lab.run_folder)
    assert [message["role"] for message in server.requests[-1].messages[2:4]] == [
        "assistant",
        "tool",
    ]
