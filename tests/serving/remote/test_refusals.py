"""A server that works, but refuses a setting or a history, or cannot read a reply."""

import asyncio

import pytest

from pat_tui.domain.errors import PatError, ReplyFailed
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.inference.chat import ChatRequest
from pat_tui.domain.inference.model import Sampling
from pat_tui.engine.planning.remote import plan_remote
from tests.serving.api.test_history import AWKWARD
from tests.serving.api.test_stream import REQUEST
from tests.serving.remote.test_providers import pool_of, talk
from tests.support.imitations import Ollama, OpenAi, Vllm, refuse


async def model_of(server, model=None, **options):
    machine = MachineOptions(server.url)
    options = RunOptions("", model=model or server.model, machine=machine, **options)
    return (await plan_remote([options], agents=1))[0][0]


async def ask(pool, model, messages=REQUEST.messages):
    pool.scheduler.join("a1", "t1", 0)
    return await pool.reply("a1", ChatRequest(messages, 8000, 0, model=model))


@pytest.mark.parametrize(
    ("provider", "setting", "refusal"),
    [
        (Vllm, {"temperature": 1.5}, refuse(400, "temperature must be at most 1")),
        (Vllm, {"temperature": 1.5}, refuse(422, "[{'loc': ('body', 'temperature')}]")),
        (Vllm, {"reasoning_tokens": 9}, refuse(400, "thinking_token_budget cannot be used")),
        (Ollama, {"reasoning_effort": "x"}, refuse(400, 'invalid reasoning value: "x"')),
        (Ollama, {"reasoning_effort": "low"}, refuse(400, '"a:1b" does not support thinking')),
        (OpenAi, {"reasoning_effort": "x"}, refuse(400, "Bad value", param="reasoning.effort")),
        (OpenAi, {"reasoning_effort": "low"}, refuse(400, "Unsupported parameter: 'reasoning'")),
    ],
)
async def test_a_refused_setting_that_the_user_chose_fails_the_run(provider, setting, refusal):
    ((name, value),) = setting.items()
    with provider({1: refusal}) as server:
        async with pool_of(server) as pool:
            with pytest.raises(PatError, match=f"{name.replace('_', '-')}={value}, wh") as failure:
                await ask(pool, await model_of(server, **setting))
    assert (type(failure.value), len(server.bodies)) == (PatError, 1)


async def test_the_settings_in_a_users_own_preset_are_chosen_too(tmp_path):
    with OpenAi() as server:
        (preset := tmp_path / f"{server.model}.toml").write_text(
            f'[server]\nurl = "{server.url}"\napi = "responses"\n[sampling]\ntop_k = 5'
        )
        assert (await model_of(server)).chosen == ()
        async with pool_of(server) as pool:
            with pytest.raises(PatError, match="top-k=5"):
                await ask(pool, await model_of(server, str(preset)))


async def test_a_default_that_is_left_out_takes_no_chosen_value_with_it():
    clash = refuse(400, "`temperature` and `top_p` cannot both be given")
    with Vllm({1: refuse(400, "Bad temperature"), 3: clash}) as server:
        chosen = await model_of(server, temperature=0.2)
        chosen = chosen.model_copy(update={"sampling": Sampling(temperature=0.2, top_p=0.9)})
        async with pool_of(server) as pool:
            for model in (None, chosen, None):
                await ask(pool, model)
    sent = [(body.get("temperature"), body.get("top_p")) for body in server.bodies]
    assert sent == [(0.6, None), (None, None), (0.2, 0.9), (0.2, None), (None, None)]


@pytest.mark.parametrize(
    "message",
    [
        'Cannot accept "the temperature rose"',
        "Invalid content: temperature = 3",
        "Unknown tool 'temperature'",
        "Bad `curl /v1/responses -d max_completion_tokens`",
    ],
)
async def test_a_quotation_is_no_refused_parameter(message):
    with Vllm({1: refuse(400, message)}) as server:
        async with pool_of(server) as pool:
            with pytest.raises(ReplyFailed):
                await ask(pool, None)


async def test_a_parsers_failure_is_sampled_again_at_once_and_blames_no_replica():
    failure = refuse(500, "XML syntax error on line 115: unexpected EOF")
    with Ollama(dict.fromkeys(range(1, 8), failure)) as first, Ollama() as second:
        async with pool_of(first, second) as pool, asyncio.timeout(10):
            with pytest.raises(ReplyFailed, match="XML syntax error"):
                await talk(pool, turns=1)
            await talk(pool, turns=1)
    assert (len({body["seed"] for body in first.bodies[:6]}), second.bodies) == (6, [])


async def test_a_history_that_a_template_refuses_is_repaired_or_fails_at_once():
    def raised(words):
        return refuse(500, f"\n----\nWhile executing a call\nError: Jinja Exception: {words}")

    with Vllm({1: raised("Tool call IDs should have length 9!"), 3: raised("No.")}) as server:
        async with pool_of(server) as pool:
            await ask(pool, None, AWKWARD)
            with pytest.raises(ReplyFailed, match="template failed: No"):
                await ask(pool, None, AWKWARD)
    assert [len(body["messages"][4]["tool_call_id"]) for body in server.bodies] == [1, 9, 9]
    assert "nine letters and digits" in pool.incidents[0]
