"""An OpenAI-compatible server on loopback whose replies come from a function."""

import asyncio
import inspect
import json
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, replace

from aiohttp import web

from pat_tui.agent.status_line import without_status
from pat_tui.domain import limits
from pat_tui.domain.experiment.teams import SEED_STRIDE, plan_teams

_NUMBER_OF_SEED = {
    member.seed % SEED_STRIDE: number
    for number, member in enumerate(plan_teams(limits.AGENTS, 1, 0), start=1)
}


@dataclass
class Asked:
    """A request from agent `number` of a run with seed 0. `turn` counts its earlier requests."""

    number: int
    turn: int
    body: dict
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def last(self):
        """The newest message, without its status line."""
        return without_status(self.messages[-1]["content"])

    @property
    def status(self):
        return self.messages[-1]["content"].removeprefix(self.last).strip()


@dataclass
class Say:
    """`calls` are (name, arguments) pairs; arguments may be raw text."""

    calls: tuple = ()
    text: str = ""
    tokens: int = 10
    finish: str = ""


def call(name, /, **arguments):
    return Say(calls=((name, arguments),))


def shell(command, **more):
    return call("shell", command=command, **more)


def submit(answer):
    """Writes the answer and submits it, in one turn."""
    return Say(calls=(("write_file", {"path": "answer", "content": str(answer)}), ("submit", {})))


def busy():
    """A turn that costs nothing, and does not pause the run as one with no call would."""
    return call("notes", text="Hm.")


def together(*replies):
    return Say(calls=tuple(made for reply in replies for made in reply.calls))


def steps(*replies):
    """A script in which every agent makes these replies in order, and then only talks."""
    return lambda asked: replies[asked.turn] if asked.turn < len(replies) else Say(text="Done.")


def by_seed(asked):
    """For a sweep, whose cells have seeds of their own: submits a number that the seed decides."""
    return submit(asked.body["seed"] % 97)


def paced(script, seconds=0.05):
    """The script, with a wait before each reply, so that a run lasts long enough to steer.

    Talk becomes a call that does nothing, or the run would soon pause itself.
    """

    async def slowly(asked):
        await asyncio.sleep(seconds)
        reply = script(asked)
        talks = isinstance(reply, Say) and not reply.calls
        return replace(reply, calls=busy().calls) if talks else reply

    return slowly


class ScriptedServer:
    """The script may be async, and may return an aiohttp response instead of a Say."""

    def __init__(self, script, keep=True):
        self.script = script
        self.requests = []
        self.url = ""
        self.models = [{"id": "scripted"}]
        self._keep = keep
        self._turns = Counter()

    def asked_by(self, number):
        return [asked for asked in self.requests if asked.number == number]

    async def list_models(self, _):
        return web.json_response({"data": self.models})

    async def chat(self, request):
        body = await request.json()
        number = _NUMBER_OF_SEED.get(body["seed"] % SEED_STRIDE, 0)
        asked = Asked(number, self._turns[number], body, dict(request.headers))
        self._turns[number] += 1
        if self._keep:
            self.requests.append(asked)
        reply = self.script(asked)
        reply = await reply if inspect.isawaitable(reply) else reply
        if not isinstance(reply, Say):
            return reply
        prompt = request.content_length // 4
        if not body.get("stream"):
            return web.json_response(_whole(reply, asked, prompt))
        events = [*map(json.dumps, _chunks(reply, asked, prompt)), "[DONE]"]
        text = "".join(f"data: {event}\n\n" for event in events)
        return web.Response(text=text, content_type="text/event-stream")


def _calls(reply, asked):
    return [
        {
            "index": index,
            "id": f"c{asked.turn}-{index}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
            },
        }
        for index, (name, arguments) in enumerate(reply.calls)
    ]


def _ending(reply, asked, prompt):
    tokens = min(reply.tokens, asked.body.get("max_tokens", reply.tokens))
    usage = {"prompt_tokens": prompt, "completion_tokens": tokens, "total_tokens": prompt + tokens}
    return reply.finish or ("tool_calls" if reply.calls else "stop"), usage


def _chunks(reply, asked, prompt):
    finish, usage = _ending(reply, asked, prompt)
    yield {"choices": [{"delta": {"role": "assistant", "content": reply.text}}]}
    for made in _calls(reply, asked):
        arguments = made["function"]["arguments"]
        made["function"]["arguments"] = arguments[:5]
        rest = {"index": made["index"], "function": {"arguments": arguments[5:]}}
        for piece in (made, rest):
            yield {"choices": [{"delta": {"tool_calls": [piece]}}]}
    yield {"choices": [{"delta": {}, "finish_reason": finish}]}
    yield {"choices": [], "usage": usage}


def _whole(reply, asked, prompt):
    finish, usage = _ending(reply, asked, prompt)
    message = {"role": "assistant", "content": reply.text, "tool_calls": _calls(reply, asked)}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"id": "r", "object": "chat.completion", "choices": [choice], "usage": usage}


@contextmanager
def scripted_server(script, keep=True):
    server = ScriptedServer(script, keep)
    app = web.Application(client_max_size=2**28)
    app.router.add_get("/v1/models", server.list_models)
    app.router.add_post("/v1/chat/completions", server.chat)
    with listening(app) as server.url:
        yield server


@contextmanager
def listening(app):
    """Yields its address. It runs in a thread of its own, so that the test may block."""
    runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True, access_log=None)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
    site = web.TCPSite(runner, "127.0.0.1", 0, backlog=1024)
    asyncio.run_coroutine_threadsafe(site.start(), loop).result()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
