"""Calls that are streamed oddly, and calls that break off."""

import json

import pytest

from pat_tui.domain.inference.chat import ChatRequest, Message, ToolSpec
from pat_tui.serving.api.errors import ParserFailed
from pat_tui.serving.api.responses import ResponseStream
from pat_tui.serving.api.stream import ReplyStream
from tests.serving.api.test_stream import delta, events

CAP = 20
TOOLS = [ToolSpec("shell", "", {"required": ["command"]}), ToolSpec("submit", "", {})]
REQUEST = ChatRequest([Message("user", "Go.")], CAP, 0, TOOLS)
A, B = '{"command": "a"}', '{"command": "b"}'


def piece(index, id, name, arguments, finish=None):
    function = {"name": name, "arguments": arguments}
    return delta(finish, tool_calls=[{"index": index, "id": id, "function": function}])


def read(*chunks, kind=ReplyStream, request=REQUEST):
    stream = kind()
    stream.feed(events(*chunks))
    return stream.reply(request, 1)


def used(tokens):
    return {"usage": {"prompt_tokens": 5, "completion_tokens": tokens}}


def calls_of(pieces):
    reply = read(*(piece(*each) for each in pieces), delta("tool_calls"), used(3))
    return [(call.name, call.arguments) for call in reply.message.calls]


TWO_CALLS = {
    "one index": [(0, "x", "shell", A), (0, "y", "shell", B)],
    "one index, in pieces": [
        *[(0, "x", "shell", ""), (0, None, None, A)],
        *[(0, "y", "shell", B[:4]), (0, None, None, B[4:])],
    ],
    "no index": [(None, "x", "shell", A[:4]), (None, "", "", A[4:]), (None, "y", "shell", B)],
    "no id": [(0, None, "shell", A), (1, None, "shell", B)],
    "one id": [(0, "x", "shell", A), (1, "x", "shell", B[:4]), (1, "x", "shell", B[4:])],
    "one id and one index": [(0, "x", "shell", A), (0, "x", "shell", B)],
    "neither": [(None, None, "shell", A), (None, None, "shell", B)],
    "in one piece": [(0, "x", "shell", A + B)],
    "interleaved by id": [
        *[(0, "x", "shell", A[:4]), (0, "y", "shell", B[:4])],
        *[(0, "x", None, A[4:]), (0, "y", None, B[4:])],
    ],
    "interleaved by index": [
        *[(0, "x", "shell", ""), (1, "y", "shell", "")],
        *[(0, None, None, A), (1, None, None, B)],
    ],
}
ONE_CALL = {
    "name resent": [(0, "x", "shell", A[:4]), (0, "x", "shell", A[4:]), (0, "x", "shell", "")],
    "name in pieces": [(0, "x", "sh", ""), (0, None, "ell", A)],
    "name last": [(0, "x", None, A), (0, None, "shell", None)],
    "new ids": [(0, "x", "shell", A[:4]), (0, "y", None, A[4:8]), (0, "z", "shell", A[8:])],
    "new indexes": [(0, "x", "shell", A[:4]), (1, None, None, A[4:])],
    "resent whole": [(0, "x", "shell", A[:4]), (0, "", "", A[4:]), (0, "x", "shell", A)],
    "resent half way": [(0, "x", "shell", A[:4]), (0, "", "", A[4:8]), (0, "", "", A)],
    "resent and respaced": [(0, "x", "shell", A.replace(" ", "")), (0, "", "", A)],
    "growing": [(0, "x", "shell", A[:4]), (0, "", "", A[:8]), (0, "", "", A)],
    "placeholder": [(0, "x", "shell", "{}"), (0, "", "", A[:4]), (0, "", "", A[4:])],
    "closed twice": [(0, "x", "shell", A), (0, "", "", "}")],
    "encoded twice": [(0, "x", "shell", json.dumps(A))],
    "parsed": [(0, 7, "shell", json.loads(A))],
    "an empty piece": [(0, "x", "shell", A), (1, "y", None, None)],
}


@pytest.mark.parametrize("pieces", TWO_CALLS.values(), ids=TWO_CALLS)
def test_two_calls_are_told_apart(pieces):
    assert calls_of(pieces) == [("shell", A), ("shell", B)]


@pytest.mark.parametrize("pieces", ONE_CALL.values(), ids=ONE_CALL)
def test_one_call_is_put_together_once(pieces):
    assert calls_of(pieces) == [("shell", A)]


def test_equal_calls_with_their_own_ids_both_count():
    assert calls_of([(0, "x", "shell", A), (0, "y", "shell", A)]) == [("shell", A)] * 2


@pytest.mark.parametrize(("given", "text"), [(None, ""), ("null", "{}"), ('""', "{}")])
def test_a_call_may_have_no_arguments(given, text):
    pieces = [(0, None, "submit", given), (0, None, "shell", A)]
    assert calls_of(pieces) == [("submit", text), ("shell", A)]


@pytest.mark.parametrize("text", ['{"command":"a" }', "ls -l", '"ls"', "[1]", A + " or so", A[:-1]])
def test_sound_arguments_and_senseless_ones_stay_as_they_came(text):
    assert calls_of([(0, "x", "shell", text)]) == [("shell", text)]


def test_a_real_newline_in_a_string_is_escaped():
    assert calls_of([(0, "x", "shell", '{"command": "a\nb"}')])[0][1] == '{"command": "a\\nb"}'


OPEN, END = piece(0, "x", "shell", A[:-2]), delta("tool_calls")
ENDINGS = {
    "open at the cap": ([OPEN, END, used(CAP)], True),
    "open at a stop": ([OPEN, delta("stop"), used(CAP)], True),
    "open with no counts": ([OPEN, END], True),
    "no brace and no counts": ([piece(0, "x", "shell", '{"command": "}"'), END], True),
    "only a name": ([piece(0, "x", "shell", ""), END, used(CAP)], True),
    "closed without an argument": ([piece(0, "x", "shell", "{}"), END, used(CAP)], True),
    "closed at the finish": ([OPEN, piece(0, "", "", '"}', "tool_calls"), used(CAP)], True),
    "closed after the last token": (
        [*[delta(content="x")] * (CAP - 1), OPEN, piece(0, "", "", '"}'), END],
        True,
    ),
    "call withheld": ([END, used(CAP)], True),
    "only reasoning": ([delta("stop", reasoning="Hm"), used(CAP)], True),
    "whole at the cap": ([OPEN, piece(0, "", "", '"}'), END, used(CAP)], False),
    "whole with the finish": ([piece(0, "x", "shell", A, "tool_calls"), used(CAP)], False),
    "needs no argument": ([piece(0, "x", "submit", ""), END, used(CAP)], False),
    "closed below the cap": ([OPEN, piece(0, "", "", '"}', "tool_calls"), used(3)], False),
    "open below the cap": ([OPEN, END, used(3)], False),
    "malformed with no counts": ([piece(0, "x", "shell", "{command: a}"), END], False),
    "talk at the cap": ([delta("stop", content="Done."), used(CAP)], False),
}


@pytest.mark.parametrize(("chunks", "cut_off"), ENDINGS.values(), ids=ENDINGS)
def test_a_reply_is_cut_off_whatever_its_finish_reason_says(chunks, cut_off):
    assert read(*chunks).cut_off is cut_off


@pytest.mark.parametrize(("text", "cut_off"), [(A, False), (A[:-2], True)])
def test_an_action_under_a_schema_can_break_off_too(text, cut_off):
    request = ChatRequest(REQUEST.messages, CAP, 0, schema={"type": "object"})
    assert read(delta("stop", content=text), used(CAP), request=request).cut_off is cut_off


def item(arguments, stage="done", **more):
    call = {"type": "function_call", "call_id": "x", "name": "shell", "arguments": arguments}
    return {"type": f"response.output_item.{stage}", "item": call | more}


@pytest.mark.parametrize(
    ("event", "status", "cut_off"),
    [
        (item(A), "completed", False),
        (item(A[:-2]), "completed", True),
        (item(A), "incomplete", True),
        (item(A, status="incomplete"), "completed", True),
        (item("", "added"), "completed", True),
    ],
)
def test_a_response_is_cut_off_though_its_last_event_says_completed(event, status, cut_off):
    end = {"type": "response.completed", "response": used(CAP) | {"status": status}}
    assert read(event, end, kind=ResponseStream).cut_off is cut_off


@pytest.mark.parametrize(("given", "kept"), [(A, True), (json.dumps(A), False), ("ls", False)])
def test_a_responses_own_items_go_back_only_if_its_calls_are_well_formed(given, kept):
    stream = ResponseStream()
    stream.feed(events(item(given), {"type": "response.completed", "response": used(3)}))
    assert bool(stream.output(stream.reply(REQUEST, 1))) is kept


def test_a_reply_that_ollama_leaves_unfinished_is_its_parsers_failure():
    with pytest.raises(ParserFailed):
        read(delta(content="") | {"system_fingerprint": "fp_ollama"})
