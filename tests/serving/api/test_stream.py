import json

from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.inference.chat import ChatRequest, Message, ToolCall, Usage
from pat_tui.serving.api.stream import ReplyStream

REQUEST = ChatRequest([Message("user", "Hello")], 64, 0)


def events(*chunks):
    lines = (f"data: {json.dumps(chunk, ensure_ascii=False)}\r\n\r\n" for chunk in chunks)
    return "".join([": keep-alive\n\n", *lines]).encode()


def delta(finish=None, **fields):
    return {"choices": [{"delta": fields, "finish_reason": finish}]}


WHOLE = events(
    delta(reasoning_content="Hm 宽"),
    delta(content="Go", tool_calls=[{"index": 0, "id": "c", "function": {"name": "shell"}}]),
    delta("tool_calls", tool_calls=[{"index": 0, "function": {"arguments": "{}"}}]),
    {"usage": {"prompt_tokens": 9, "completion_tokens": 3}, "timings": {"cache_n": 7}},
)


@settings(derandomize=True, database=None)
@given(st.lists(st.integers(0, len(WHOLE))).map(sorted))
def test_a_stream_reads_the_same_however_it_is_split(cuts):
    stream = ReplyStream()
    for start, end in zip([0, *cuts], [*cuts, None], strict=True):
        stream.feed(WHOLE[start:end])
    reply = stream.reply(REQUEST, 1)
    assert reply.message == Message("assistant", "Go", "Hm 宽", (ToolCall("c", "shell", "{}"),))
    assert (reply.usage, reply.cut_off) == (Usage(9, 7, 3), False)


def test_an_empty_reply_with_no_counts_still_spends_a_token():
    stream = ReplyStream()
    stream.feed(events(delta("stop")))
    reply = stream.reply(REQUEST, 1)
    assert (reply.usage.generated_tokens, reply.usage_estimated) == (1, True)


def test_time_in_the_servers_own_queue_is_not_working_time():
    stream = ReplyStream()
    stream.feed(events(delta("stop"), {"timings": {"prompt_ms": 500, "predicted_ms": 1500}}))
    assert stream.reply(REQUEST, 9).seconds == 2
