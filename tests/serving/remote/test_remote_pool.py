"""The addresses and failures of a server that pat did not start."""

import pytest
from aiohttp import web

from pat_tui.domain.errors import BadInput, PatError, ReplyFailed
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.serving.api import retry
from pat_tui.serving.pool import open_pool
from pat_tui.serving.remote.remote_pool import open_remote, server_url
from tests.serving.api.test_stream import REQUEST, delta, events
from tests.support.pools import model_spec
from tests.support.scripted import Say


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
    [(502, 6, PatError), (500, 6, ReplyFailed), (400, 1, ReplyFailed), (404, 1, PatError)],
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


@pytest.mark.parametrize("rotates", [True, False])
async def test_a_pool_is_opened_with_or_without_rotation(serve, rotates):
    serving = RemoteServing(url=serve(lambda _: Say(text="Hi")).url, slots=1, timeout=5)
    async with open_pool(serving, model_spec(4096), None, print, rotates=rotates) as pool:
        assert pool.scheduler.state.rotates is rotates
