import json
import re

import pytest

from pat_tui.domain.units import MIB
from pat_tui.serving.weights.gguf_header import read_header, shape_of
from tests.support.bare_server import bare_server, post
from tests.support.tiny_model import TRAINED_CONTEXT, write_tiny_hybrid

SHELL = {
    "type": "function",
    "function": {
        "name": "shell",
        "description": "Runs a command.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
}
CALL = {
    "id": "c1",
    "type": "function",
    "function": {"name": "shell", "arguments": '{"command":"ls"}'},
}
HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "List the files."},
    {"role": "assistant", "content": "", "reasoning_content": "Try ls.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "a.txt"},
]


@pytest.fixture
def model(hybrid_model):
    return hybrid_model.path


@pytest.fixture
async def http(model, tmp_path):
    async with bare_server(model, tmp_path / "server.log", "-c", "4096", "-np", "1") as http:
        yield http


async def stream(http, **body):
    async with http.post("/v1/chat/completions", json={"stream": True, **body}) as response:
        assert response.ok, await response.text()
        lines = [line async for line in response.content if line.startswith(b"data: {")]
    return [json.loads(line[6:])["choices"][0] for line in lines]


def test_the_model_is_small_and_the_same_every_time(model, tmp_path):
    assert model.stat().st_size < 1.5 * MIB
    assert write_tiny_hybrid(tmp_path / "again.gguf").read_bytes() == model.read_bytes()


async def test_the_shape_gives_the_memory_that_the_server_takes(model, tmp_path):
    log, slots, context = tmp_path / "server.log", 64, 65_536
    async with bare_server(model, log, "-c", str(context), "-np", str(slots), "-lv", "4"):
        pass
    logged = dict(re.findall(r"(llama_kv_cache|recurrent): size = +([\d.]+) MiB", log.read_text()))
    shape = shape_of(read_header(model), model)
    assert shape.trained_context == TRAINED_CONTEXT
    assert logged == {
        "llama_kv_cache": f"{shape.kv_bytes_per_token * context / MIB:.2f}",
        "recurrent": f"{shape.state_bytes * slots / MIB:.2f}",
    }


async def test_each_byte_is_one_token(http):
    text = "é <|im_start|>\n<|im_end|>"
    assert (await post(http, "/tokenize", content=text))["tokens"] == [195, 169, 32, 256, 10, 257]


async def test_the_server_finds_that_the_template_supports_tools(http):
    async with http.get("/props") as response:
        capabilities = (await response.json())["chat_template_caps"]
    assert capabilities["supports_tools"]
    assert capabilities["supports_tool_calls"]


async def test_a_user_message_drops_earlier_reasoning(http):
    async def render(messages):
        return (await post(http, "/apply-template", messages=messages, tools=[SHELL]))["prompt"]

    prompt = await render(HISTORY)
    assert "Runs a command." in prompt
    assert "<think>\nTry ls.\n</think>\n\n<tool_call>\n<function=shell>\n" in prompt
    assert "<tool_response>\na.txt\n</tool_response>" in prompt
    assert "Try ls." not in await render([*HISTORY, {"role": "user", "content": "Go on."}])


async def test_a_chat_with_tools_streams_printable_text(http):
    chunks = await stream(http, messages=HISTORY, tools=[SHELL], max_tokens=2000, seed=3)
    text = "".join(chunk["delta"].get("reasoning_content", "") for chunk in chunks)
    assert chunks[-1]["finish_reason"] == "stop"
    assert text
    assert text.isascii()
    assert text.isprintable()


async def test_logprobs_depend_on_text_two_thousand_tokens_back(http):
    async def logprobs(opening):
        prompt = opening * 20 + "The same words, once more. " * 75
        answer = await post(
            http, "/completion", prompt=prompt, n_predict=1, n_probs=258, cache_prompt=False
        )
        top = answer["completion_probabilities"][0]["top_logprobs"]
        return {entry["id"]: entry["logprob"] for entry in top if 32 <= entry["id"] < 127}

    first, other, again = [await logprobs(opening) for opening in ("apple", "ZEBRA", "apple")]
    assert again == pytest.approx(first, abs=1e-4)
    assert max(abs(first[token] - other[token]) for token in first) > 0.05
