"""The agent's loop, seen from the server's side."""

import json

from aiohttp import web

from pat_tui.agent.tool_formats import SchemaActions
from pat_tui.agent.tools.calls import ALL_TOOLS, tool_spec
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, Usage
from tests.support.lab import write_task
from tests.support.scripted import Say, call, shell, steps, submit


def test_a_malformed_or_unknown_call_gets_an_error_and_stays_out_of_the_history(lab, serve):
    mistakes = {
        "The arguments are not a valid JSON object.": Say(calls=(("shell", '{"command": "ls'),)),
        "There is no such tool.": call("browse"),
        "command: Field required.": call("shell"),
        "timeout: Input should be greater than 0.": shell("true", timeout=-1),
        "command: should have no NUL": shell("a\0b"),
        "title: String should have at most 120": call("forum_post", title="x" * 121, body=""),
        "body: String should have at most 64000": call("forum_post", title="x", body="x" * 64_001),
        "There is no post with that id.": call("forum_read", id=10**30),
    }
    server = serve(steps(*mistakes.values()))
    lab.run(server, agents=2, turns=len(mistakes) + 1, context="200k")
    for expected, result in zip(mistakes, lab.results(), strict=True):
        assert result.startswith(f"Error: {expected}")
    made = [c for m in server.asked_by(1)[-1].messages for c in m.get("tool_calls", ())]
    assert json.loads(made[0]["function"]["arguments"]) == {}


def test_an_agent_that_stops_early_is_told_to_continue(lab, serve):
    server = serve(steps(Say(text="I am done.")))
    lab.run(server, agents=1, turns=2)
    assert "Continue" in server.requests[1].last


def test_nothing_in_a_reply_that_was_cut_off_is_run(lab, serve):
    server = serve(steps(Say(calls=shell("touch ran").calls, finish="length")))
    lab.run(server, agents=1, turns=2)
    assert "cut off" in server.requests[1].last
    assert not (lab.run_folder / "workspaces" / "a1" / "ran").exists()


def test_a_full_context_is_compacted_keeping_the_task_the_best_score_and_recent_work(lab, serve):
    def script(asked):
        return submit(42) if asked.turn == 0 else shell(f"seq 2000; echo step-{asked.turn}.")

    server = serve(script)
    lab.run(server, agents=1, turns=30, context=4096)
    assert lab.value("SELECT count(*) FROM compactions") > 2
    assert lab.value("SELECT max(prompt_tokens) FROM turns") < 4096 - 1024
    last = server.requests[-1].messages
    assert "Write a number" in last[1]["content"]
    assert "Your best score is 42" in last[1]["content"]
    assert "step-28." in str(last[-2:])  # a warning of the next compaction may follow it


def test_results_that_the_model_has_yet_to_see_survive_compaction(lab, serve):
    def script(asked):
        calls = shell(f"seq 4000; echo step-{asked.turn}.").calls * (1 + asked.turn % 2 * 7)
        return Say(calls=calls, text="Let me think. " * 1500)

    server = serve(script)
    lab.run(server, agents=1, turns=6, context=32_768)
    assert lab.value("SELECT count(*) FROM compactions") >= 2
    assert lab.value("SELECT max(prompt_tokens) FROM turns") < 32_768 * 3 / 4
    for asked in server.requests[1:]:
        assert asked.last.endswith(f"step-{asked.turn - 1}.")


def test_a_prompt_that_the_server_finds_too_long_is_compacted_and_sent_again(lab, serve):
    def script(asked):
        if len(json.dumps(asked.messages)) > 8000:
            return web.json_response({"error": {"type": "exceed_context_size_error"}}, status=400)
        return shell("seq 500")

    lab.run(serve(script), agents=1, turns=12)
    assert lab.agents()["a1"]["turns"] == 12
    assert lab.value("SELECT count(*) FROM compactions") > 0


def test_an_instruction_that_can_never_fit_is_not_tried_for_ever(lab, serve):
    write_task(lab.task)
    overflow = {"error": {"code": "context_length_exceeded"}}
    server = serve(lambda _: web.json_response(overflow, status=400))
    assert "Raise --context" in lab.run(server, status=1, agents=1).stderr
    assert len(server.requests) == 1


def offered(*replies, result="Same."):
    """To a model without tools, each action's properties."""
    tool_format = SchemaActions([tool_spec(tool, "") for tool in ALL_TOOLS])
    said = [Message("assistant", json.dumps(reply)) for reply in replies]
    messages = [message for reply in said for message in (reply, Message("user", result))]
    actions = [
        a["properties"] for a in tool_format.offer(ChatRequest(messages, 1, 0)).schema["anyOf"]
    ]
    return {action["tool"]["const"]: action for action in actions}


def test_a_model_without_tools_is_not_offered_the_action_that_it_keeps_repeating():
    def withheld(*replies):
        return (
            {tool.name for tool in ALL_TOOLS}
            - set(offered(*replies))
            - {"forum_read", "forum_post", "checkout", "edit_file"}
        )

    first, second = ({"tool": "shell", "command": command} for command in ("ls", "pwd"))
    assert withheld(first, second) == set()
    assert withheld(first, first) == {"shell"}
    hand_in = {"tool": "submit"}
    assert withheld(first, hand_in, first, hand_in) == {"shell", "submit"}
    others = [{"tool": "forum_read", "id": number} for number in range(3)]
    assert withheld(first, first, *others) == set()


def test_a_model_without_tools_submits_only_after_work_and_reads_only_listed_posts():
    work, hand_in, look = ({"tool": tool} for tool in ("shell", "submit", "forum_list"))
    assert not {"submit", "forum_read"} & (set(offered()) | set(offered(work, hand_in, look)))
    actions = offered(
        work, look, result="2 posts:\n#1 by a2 (score 3, unread): #9 by\n#4 by a3 (unread)"
    )
    assert "submit" in actions
    assert "write_file" in actions.keys() - offered({"tool": "write_file", "path": "a"})
    assert actions["forum_read"]["id"] == {"enum": [1, 4]}


def test_a_model_without_tools_is_offered_only_the_submissions_that_it_was_shown():
    work, look = ({"tool": tool} for tool in ("shell", "forum_list"))
    assert "checkout" not in offered(work)
    hand_in = {"tool": "submit"}
    assert "attach" not in offered(work, hand_in)["forum_post"]
    assert "forum_post" not in offered(work, hand_in, {"tool": "forum_post", "title": "x"})
    listing = (
        "2 posts:\n#1 by a2 (score 3): x\n#2 by a3 (score 4, submission 5 attached, unread): y"
    )
    actions = offered(
        hand_in, look, result=f"{listing}\n\n[Left: 2 turns. Your best: 1, submission 2.]"
    )
    assert actions["forum_post"]["attach"] == {"enum": [2]}
    assert actions["forum_read"]["id"] == {"enum": [2]}
    post = "#2 by a3 (score 4): y\nTo get its files (score 4), checkout submission 5.\n\nMine."
    assert offered(work, look, result=post)["checkout"] == {
        "tool": {"const": "checkout"},
        "submission": {"enum": [5]},
    }


def test_a_model_without_tools_is_not_shown_its_reply_that_ran_on():
    reply = Reply(Message("assistant", '{"tool": "shell", "command": "1, 2, 3,'), True, Usage(), 0)
    assert "1, 2" not in SchemaActions([]).remembered(reply, []).content
