"""Streams and failures of a server that pat did not start."""

import json

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.errors import AgentLost, BadInput, PatError
from pat_tui.domain.inference.chat import ChatRequest, Message, ToolCall, Usage
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.serving.api import retry
from pat_tui.serving.api.stream import ReplyStream
from pat_tui.serving.remote.remote_pool import open_remote, server_url
from tests.support.pools import model_spec
from tests.support.scripted import Say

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


@pytest.fixture
def ask(monkeypatch):
    monkeypatch.setattr(retry, "PAUSES", (0,) * len(retry.PAUSES))

    async def ask(server):
        serving = RemoteServing(url=server.url, slots=1, timeout=5)
        async with open_remote(serving, model_spec(4096), print) as pool:
            pool.scheduler.join("a1", "t1", 0)
            return await pool.reply("a1", REQUEST)

    return ask


async def test_broken_replies_are_tried_again_and_never_taken_for_whole(serve, ask):
    failures = [
        web.Response(status=429),
        web.Response(body=events(delta(content="half"))),
        web.Response(body=events(delta(content="half"), {"error": {"message": "parser"}})),
        web.Response(body=b"data: <html>\n\n"),
    ]
    reply = await ask(serve(lambda _: failures.pop() if failures else Say(text="whole")))
    assert reply.message.content == "whole"


@pytest.mark.parametrize(
    ("status", "attempts", "kind"),
    [(502, 6, PatError), (500, 6, AgentLost), (400, 1, AgentLost), (404, 1, PatError)],
)
async def test_retries_are_bounded_and_blame_the_server_or_the_request(
    serve, ask, status, attempts, kind
):
    server = serve(lambda _: web.Response(status=status))
    with pytest.raises(PatError) as failure:
        await ask(server)
    assert (len(server.requests), type(failure.value)) == (attempts, kind)
    assert len({asked.body["seed"] for asked in server.requests}) == attempts


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_an_address_is_taken_as_people_paste_it(ending):
    assert server_url(f" http://localhost:8080{ending}") == "http://localhost:8080/v1"


@pytest.mark.parametrize("between", [",", "+", ", ", " "])
def test_replicas_are_listed_with_commas_or_pluses(between):
    assert server_url(f"http://a/x+y{between}https://b") == "http://a/x+y,https://b/v1"


@pytest.mark.parametrize("text", ["localhost:8080", "http://me:secret@localhost/v1", "http://["])
def test_a_bad_address_is_refused_without_echoing_a_password(text):
    with pytest.raises(BadInput) as failure:
        server_url(text)
    assert "secret" not in str(failure.value)


def test_time_in_the_servers_own_queue_is_not_working_time():
    stream = ReplyStream()
    stream.feed(events(delta("stop"), {"timings": {"prompt_ms": 500, "predicted_ms": 1500}}))
    assert stream.reply(REQUEST, 9).seconds == 2
