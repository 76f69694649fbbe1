"""What goes back to a server, before and after it has refused a history."""

import re

import pytest

from pat_tui.domain.inference.chat import ChatRequest, Message, ToolCall
from pat_tui.domain.inference.model import Sampling
from pat_tui.serving.api.chat_request import ApiProfile, chat_body, with_repair

PROFILE = ApiProfile("model", Sampling())
AWKWARD = [
    Message("user", "Go."),
    Message("assistant", ""),
    Message("note", "Go on."),
    Message("assistant", "<|channel|>Two.", calls=tuple(ToolCall(i, "shell", "{}") for i in "ab")),
    Message("tool", "", call_id="a"),
    Message("tool", "ok", call_id="b"),
    Message("note", "You have moved."),
]


def body(messages, profile=PROFILE):
    return chat_body(ChatRequest(messages, 8, 0), profile)


def ids(sent):
    """Those of the calls, which the results must match."""
    made = [call["id"] for each in sent for call in each.get("tool_calls", ())]
    assert made == [each["tool_call_id"] for each in sent if each["role"] == "tool"]
    return made


def test_a_history_is_sent_as_it_is_until_a_server_objects():
    sent = body(AWKWARD)["messages"]
    assert [each["content"] for each in sent] == [message.content for message in AWKWARD]
    assert ids(sent) == ["a", "b"]


def test_an_id_is_never_sent_twice_nor_a_name_that_no_tool_could_have():
    call = ToolCall("call_0", "run shell\n" * 9, "{}")
    turn = [Message("assistant", "", calls=(call,)), Message("tool", "ok", call_id="call_0")]
    sent = body(turn * 3)["messages"]
    assert (len(set(ids(sent))), ids(sent)[0]) == (3, "call_0")
    assert sent[:4] == body(turn * 2)["messages"]
    assert re.fullmatch(r"\w{64}", sent[0]["tool_calls"][0]["function"]["name"])


@pytest.mark.parametrize(
    ("words", "accepts"),
    [
        (
            "Tool call IDs should be alphanumeric strings with length 9!",
            lambda sent: all(re.fullmatch("[a-z0-9]{9}", each) for each in ids(sent)),
        ),
        (
            "Assistant message must have either content or tool_calls, but not both.",
            lambda sent: all(bool(each["content"]) != ("tool_calls" in each) for each in sent),
        ),
        (
            "This model only supports single tool-calls at once!",
            lambda sent: [len(each.get("tool_calls", ())) for each in sent[3:7]] == [1, 0, 1, 0],
        ),
        (
            "Unexpected role 'user' after role 'tool'",
            lambda sent: sent[-1]["content"] == "ok\n\nYou have moved.",
        ),
        (
            "You have passed a message containing <|channel|> tags",
            lambda sent: sent[3]["content"] == "Two.",
        ),
    ],
)
def test_a_refused_history_is_repaired(words, accepts):
    profile = PROFILE
    assert not accepts(body(AWKWARD)["messages"])
    while repaired := with_repair(profile, body(AWKWARD, profile), words):
        profile = repaired[0]
    sent = body(AWKWARD, profile)["messages"]
    assert (accepts(sent), len(ids(sent))) == (True, 2)
