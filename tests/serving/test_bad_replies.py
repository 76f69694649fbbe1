"""Whole runs on servers that deliver calls badly, or refuse what they are sent."""

from dataclasses import replace

from aiohttp import web

from pat_tui.domain.inference.chat import ChatRequest
from tests.serving.api.test_history import AWKWARD
from tests.support import pools
from tests.support.imitations import Ollama, delta, refuse, stream, whole_call
from tests.support.scripted import Say, steps
from tests.support.sweeps import cells, rows, sweep


def test_two_calls_with_one_index_both_run_after_an_error_that_quotes_an_overflow(lab):
    calls = whole_call("echo one", "x"), whole_call("echo two", "y")
    faults = {
        2: refuse(500, "error parsing tool call: raw='echo prompt is too long'"),
        3: stream(*calls, delta("tool_calls"), "[DONE]"),
    }
    with Ollama(faults) as server:
        lab.run(server, agents=1, turns=2)
    assert server.bodies[1]["messages"] == server.bodies[2]["messages"]
    _, first, second = lab.results()
    assert ("one" in first, "two" in second) == (True, True)


def test_an_agent_hears_the_same_of_a_cut_whatever_the_server_calls_it(lab, serve):
    cut = Say(calls=(("shell", '{"command": "echo a'),), tokens=10**6)
    server = serve(steps(cut, replace(cut, finish="length")))
    lab.run(server, agents=1, turns=3)
    assert (server.requests[1].last, lab.results()) == (server.requests[2].last, [])


def test_a_refused_temperature_fails_only_its_own_cell(lab, serve):
    def script(asked):
        if asked.body["temperature"] > 1:
            return web.json_response({"error": {"message": "temperature is over 1"}}, status=400)
        return Say(text="Thinking.")

    options = {"team_sizes": 1, "agents": 2, "turns": 2, "slots": 1}
    done = sweep(lab, serve(script), "--vary=temperature=1.5,0.2", status=1, **options)
    assert "the server refuses temperature=1.5, which you chose" in done.stderr
    states = {cell["label"]: cell["state"] for cell in cells(lab).values()}
    assert states == {"temperature=0.2": "finished", "temperature=1.5": "failed"}
    assert [count for _, count in rows(lab, "SELECT count(*) FROM turns")] == [4, 0]


async def test_pats_own_server_gets_a_history_that_its_template_takes(hybrid_model, monkeypatch):
    template = (
        "{% for m in messages %}{% if m.content == '' and m.role == 'assistant' and loop.index == 2"
        " and not m.tool_calls %}{{ raise_exception('An assistant message is empty.') }}{% endif %}"
        "{{ m.role }}: {{ m.content }}\n{% endfor %}assistant: "
    )
    model = pools.model_spec(4096, hybrid_model.hash).model_copy(update={"template": template})
    monkeypatch.setattr(pools, "model_spec", lambda *_: model)
    async with pools.local_pool(hybrid_model, slots=1) as pool:
        pool.scheduler.join("a1", "t1", 0)
        reply = await pool.reply("a1", ChatRequest(AWKWARD[:3], 4, 0), ignore_eos=True)
    assert reply.cut_off
    assert "is empty.), so pat fills empty messages" in pool.incidents[-1]
