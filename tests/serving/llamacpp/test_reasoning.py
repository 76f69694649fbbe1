"""Qwen3.5's own chat template on the real llama-server, started by pat or by someone else."""

import asyncio
import json
import re
import socket
import tarfile
from contextlib import asynccontextmanager
from dataclasses import replace
from itertools import pairwise

import aiohttp
import pytest

from pat_tui.agent.tool_formats import NativeCalls
from pat_tui.agent.tools.calls import ALL_TOOLS, tool_spec
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.inference.chat import (
    ChatRequest,
    ContextOverflow,
    Message,
    Reply,
    ToolCall,
    Usage,
)
from pat_tui.engine.planning.remote import plan_remote
from pat_tui.host.child_process import child_process, log_tail
from pat_tui.host.folders import cache_folder
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp import build
from pat_tui.serving.remote.endpoints import Endpoint
from pat_tui.serving.remote.remote_pool import open_remote
from pat_tui.serving.weights import model_files
from tests.support.pools import local_pool, model_spec, opening
from tests.support.tiny_model import write_tiny_hybrid

pytestmark = pytest.mark.slow

NOTE = Message("note", "Continue.")
TOOLS = [
    tool_spec(tool, "Does it.") for tool in ALL_TOOLS if tool.since == 1 and not tool.needs_forum
]


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    """The tiny model, with the template from the source that the engine is built from."""
    folder = tmp_path_factory.mktemp("qwen")
    kept = cache_folder("templates") / f"qwen3.5-{build.RELEASE}.jinja"
    if not kept.exists():
        with tarfile.open(build.download_source(folder)) as source:
            member = next(each for each in source if each.name.endswith("/Qwen3.5-4B.jinja"))
            (draft := kept.with_suffix(f".{folder.parent.name}")).write_bytes(
                source.extractfile(member).read()
            )
        draft.rename(kept)
    return model_files.inspect(write_tiny_hybrid(folder / "qwen.gguf", kept.read_text()))


async def evaluated_again(pool):
    """For each turn after a note, the tokens of the last prompt and reply that were not cached."""
    messages, usages = opening(), []
    for turn in range(4):
        grammar = "root ::= " + json.dumps(f"Thought {turn}.\n</think>\n\nDone.")
        reply = await pool.reply("a1", ChatRequest([*messages], 64, 0), grammar=grammar)
        assert (reply.message.reasoning.strip(), reply.message.content) == (
            f"Thought {turn}.",
            "Done.",
        )
        assert reply.usage.generated_tokens == len("Thought 0.\n</think>\n\nDone.") + 1
        messages += [reply.message, NOTE]
        usages.append(reply.usage)
    return [
        last.prompt_tokens + last.generated_tokens - now.cached_tokens
        for last, now in pairwise(usages)
    ]


async def test_the_cache_holds_after_a_note_to_continue(qwen):
    async with local_pool(qwen, slots=1) as pool:
        pool.scheduler.join("a1", "t1", 0)
        assert await evaluated_again(pool) == [1, 1, 1]  # the token that ended the reply
        pool.profile = replace(pool.profile, notes_as_tool=False)
        assert min(await evaluated_again(pool)) > 20


async def test_each_prompt_extends_the_last_one_and_its_reply(qwen):
    tool_format, messages, expected = NativeCalls(TOOLS), opening(), ""
    turns = [
        ("", [("shell", {"timeout": 5, "command": "ls 宽"})]),
        ("Done.", []),
        ("Two.", [("write_file", {"path": "a", "content": 'x = "1"\n\n'}), ("submit", {})]),
        ("", []),
        ("", []),
    ]
    async with local_pool(qwen, slots=1) as pool:
        for number, (said, made) in enumerate(turns):
            request = tool_format.offer(ChatRequest(messages, 64, 0))
            prompt = await pool.replicas[1].server.rendered(request, pool.profile)
            assert prompt.startswith(expected)
            written = "\n".join(_as_qwen_writes(*call) for call in made)
            reply = "\n\n".join(filter(None, (said, written)))
            expected = f"{prompt}Thought {number}.\n</think>\n\n{reply}<|im_end|>"
            calls = [ToolCall(f"c{n}", name, json.dumps(a)) for n, (name, a) in enumerate(made)]
            message = Message("assistant", said, f"Thought {number}.\n", tuple(calls))
            messages.append(tool_format.remembered(Reply(message, False, Usage(), 0), calls))
            messages += [tool_format.result(call, "ok") for call in calls] or [NOTE]


def _as_qwen_writes(name, arguments):
    given = "".join(
        f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments.items()
    )
    return f"<tool_call>\n<function={name}>\n{given}</function>\n</tool_call>"


@asynccontextmanager
async def started_elsewhere(model, log, *more):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    program = build.ensure_program(None, gpu=False).path
    options = ["--host", "127.0.0.1", "--port", port, "-np", 2, "-c", 8192, "-t", 1, "--metrics"]
    async with (
        child_process([*map(str, (program, "-m", model, *options, *more))], log=log) as process,
        Endpoint(1, f"http://127.0.0.1:{port}/v1", 1, 30) as server,
    ):
        while process.poll() is None:
            try:
                await server.ask("/health")
            except ServerError:
                await asyncio.sleep(0.02)
            else:
                break
        assert process.poll() is None, log_tail(log)
        yield server.url


async def test_a_remote_llama_server_is_known_and_its_own_totals_equal_pats(qwen, tmp_path):
    async with started_elsewhere(qwen.path, tmp_path / "log") as url:
        options = RunOptions("", model="qwen", machine=MachineOptions(server=url))
        (served,), serving = await plan_remote([options], 10)
        assert (serving.make, serving.slots, served.context) == ("llama-server", 2, 4096)

        messages, total = opening(), Usage()
        async with open_remote(serving, model_spec(served.context), print) as pool:
            pool.scheduler.join("a1", "t1", 0)
            for _ in range(4):
                reply = await pool.reply("a1", ChatRequest([*messages], 20, 0, TOOLS))
                messages, total = [*messages, reply.message, NOTE], total + reply.usage
            with pytest.raises(ContextOverflow):
                await pool.reply("a1", ChatRequest(opening(5000), 20, 0))
        async with aiohttp.request("GET", url.replace("/v1", "/metrics")) as response:
            counts = dict(re.findall(r"^llamacpp:(\w+) (\d+)$", await response.text(), re.M))
    assert total.generated_tokens == int(counts["tokens_predicted_total"])
    assert total.prompt_tokens - total.cached_tokens == int(counts["prompt_tokens_total"])
    assert total.cached_tokens > total.prompt_tokens / 2


async def test_a_remote_llama_server_whose_shared_pool_fills_is_sent_less(qwen, tmp_path):
    async def ask(agent):
        pool.scheduler.join(agent, agent, 0)
        prompt = [Message("user", f"{agent} {'x' * 4500}")]
        return await pool.reply(agent, ChatRequest(prompt, 8, 0))

    async with started_elsewhere(qwen.path, tmp_path / "log", "-kvu", "-b", 8192) as url:
        options = RunOptions("", machine=MachineOptions(server=url))
        (served,), serving = await plan_remote([options], 10)
        incidents = []
        async with open_remote(serving, model_spec(served.context), incidents.append) as pool:
            replies = await asyncio.gather(*map(ask, "abcd"))
    assert all(reply.usage.prompt_tokens > 4500 for reply in replies)
    assert len(incidents) == 1
    assert "filled, so pat now sends it at most" in incidents[0]
