"""Templates on the real llama-server: SmolLM3's, those with a date, and those with efforts."""

from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import pytest

from pat_tui.agent.tool_formats import NativeCalls
from pat_tui.agent.tools.calls import ALL_TOOLS, tool_spec
from pat_tui.catalog.presets import presets, read_template
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.chat import ChatRequest, Message
from pat_tui.domain.inference.model import Sampling
from pat_tui.serving.api.chat_request import chat_body
from pat_tui.serving.api.client import ChatClient
from pat_tui.serving.llamacpp.probes import check_effort, date_warning, find_profile
from pat_tui.serving.llamacpp.template import template_options
from tests.support.bare_server import bare_server
from tests.support.pools import model_spec, opening
from tests.support.tiny_model import TEMPLATE, write_tiny_hybrid

SMOLLM3 = read_template(presets()["smollm3-3b"].template)
TOOLS = NativeCalls(
    [tool_spec(tool, "Does it.") for tool in ALL_TOOLS if tool.since == 1 and not tool.needs_forum]
)
# It is never the same day in both.
WEST, EAST = "WEST+12", "EAST-14"
END = 257  # the tiny model's token that ends a reply


class Served:
    def __init__(self, http, model):
        self.model = model
        self.client = ChatClient(http, "/v1", 30)
        self.ask = self.client.ask

    async def prompt(self, request):
        body = chat_body(request, self.profile) | {"stream": False}
        return (await self.ask("/apply-template", body))["prompt"]


@pytest.fixture
def served(tmp_path):
    @asynccontextmanager
    async def serving(weights, options, model=None):
        size = ("-np", "1", "-c", "8192")
        async with bare_server(weights, tmp_path / "log", *size, *options) as http:
            server = Served(http, model or model_spec(8192))
            server.profile = await find_profile(server, server.model)
            yield server

    return serving


@pytest.fixture
async def smollm3(served, hybrid_model, tmp_path):
    changes = {"template": SMOLLM3, "reply_tokens": 400, "reasoning_tokens": 20}
    model = model_spec(8192).model_copy(update=changes)
    options = template_options(model, hybrid_model.path, tmp_path)
    async with served(hybrid_model.path, options, model) as server:
        yield server


async def test_smollm3s_calls_are_parsed_and_written_back_as_it_wrote_them(smollm3):
    assert smollm3.profile.native_tools
    shell = '<tool_call>{"name": "shell", "arguments": {"command": "echo \\"宽\\"\\n"}}</tool_call>'
    submit = '<tool_call>{"name": "submit", "arguments": {}}</tool_call>'
    messages, expected = opening(), ""
    for written, names in [
        (f"Hm.\n</think>\n{shell}", ["shell"]),
        ("So. </think>\n\nDone. \n", []),
        (f"Two.\n\n</think>\nBoth:\n\n{shell}\n{submit}", ["shell", "submit"]),
        (f"\n</think>{submit}", ["submit"]),
        ("Last.</think>", []),
    ]:
        request = TOOLS.offer(ChatRequest(messages, 1, 0))
        prompt = await smollm3.prompt(request)
        assert prompt.startswith(expected)
        expected = f"{prompt}{written}<|im_end|>"
        # The reply is given whole as one to continue, and the model may only end it.
        thought, _, said = written.partition("</think>")
        begun = replace(request, messages=[*messages, Message("assistant", said, thought)])
        reply = await smollm3.client.chat(begun, smollm3.profile, echo=True, logit_bias=[[END, 99]])
        calls = TOOLS.calls(reply, 1)
        assert [call.name for call in calls] == names
        messages = [*messages, TOOLS.remembered(reply, calls)]
        messages += [TOOLS.result(call, "ok") for call in calls] or [Message("note", "Go on.")]


async def test_reasoning_ends_at_its_budget_and_the_next_turn_has_it_all_cached(smollm3):
    messages, usages = opening(), []
    for max_tokens, budget in [(400, 20), (270, 14), (200, 1)]:
        request = ChatRequest(messages, max_tokens, 0, model=smollm3.model)
        reply = await smollm3.client.chat(request, smollm3.profile, logit_bias=[[ord("h"), 99]])
        # The newline after <think> is in the prompt, but the server counts it.
        assert (
            reply.message.reasoning.strip()
            == ("h" * (budget - 1) + " " + smollm3.model.reasoning_message).strip()
        )
        assert len(reply.message.content) > 100
        messages, usages = (
            [*messages, reply.message, Message("note", "Go on.")],
            [*usages, reply.usage],
        )
    for last, now in pairwise(usages):
        assert now.cached_tokens == last.prompt_tokens + last.generated_tokens - 1


async def test_an_effort_of_none_turns_smollm3s_reasoning_off(smollm3):
    off = smollm3.model.model_copy(update={"sampling": Sampling(reasoning_effort="none")})
    assert await check_effort(smollm3, off) is None
    request = ChatRequest(opening(), 50, 0, model=off)
    prompt = await smollm3.prompt(request)
    assert "/no_think" in prompt
    reply = await smollm3.client.chat(request, smollm3.profile, grammar='root ::= "Done."')
    assert reply.message.reasoning == ""
    following = replace(request, messages=[*opening(), reply.message, Message("note", "Go on.")])
    assert (await smollm3.prompt(following)).startswith(f"{prompt}Done.<|im_end|>")


async def prompts_in_two_days(served, monkeypatch, weights, options):
    """Of a server and its successor, as one pool addresses them. Also the warning about dates."""
    prompts, profile = [], None
    for zone in (WEST, EAST):
        monkeypatch.setenv("TZ", zone)
        async with served(weights, options) as server:
            profile = server.profile = profile or server.profile
            prompts.append(await server.prompt(ChatRequest(opening(), 1, 0)))
            template = (await server.ask("/props"))["chat_template"]
            warning = await date_warning(server, server.model, template)
    return prompts, warning


async def test_pats_own_servers_keep_the_date_on_which_they_began(served, monkeypatch, tmp_path):
    dated = "{% set form = '%A %-d %B %Y' %}{{ strftime_now(form) }}, {{ date_string }}"
    weights = write_tiny_hybrid(tmp_path / "dated.gguf", dated + TEMPLATE)
    (first, second), warning = await prompts_in_two_days(served, monkeypatch, weights, [])
    assert first != second
    assert "at midnight" in warning

    days = [datetime.now().astimezone()]
    options = template_options(model_spec(8192), weights, tmp_path)
    days.append(datetime.now().astimezone())
    (first, second), warning = await prompts_in_two_days(served, monkeypatch, weights, options)
    assert (first, warning) == (second, None)
    assert first.startswith(tuple(f"{day:%A %-d %B %Y, %d %b %Y}<|im_start|>" for day in days))


async def test_a_date_in_a_variable_is_kept_on_another_server_too(served, monkeypatch, tmp_path):
    dated = "{{ date_string if date_string is defined else strftime_now('%d') }} {{ datetime }}"
    weights = write_tiny_hybrid(tmp_path / "dated.gguf", dated + TEMPLATE)
    (first, second), warning = await prompts_in_two_days(served, monkeypatch, weights, [])
    assert (first, warning) == (second, None)


@pytest.mark.parametrize("strict", [True, False])
async def test_a_level_that_the_template_does_not_know_is_not_passed_over(served, tmp_path, strict):
    levels = (
        "{% set level = reasoning_effort | default('xhigh') %}"
        "{% if level in ('low', 'medium', 'xhigh') %}{{ level }}"
        + ("{% else %}{{ raise_exception('No.') }}{% endif %}" if strict else "{% endif %}")
    )
    async with served(write_tiny_hybrid(tmp_path / "levels.gguf", levels + TEMPLATE), []) as server:
        low, high = (
            server.model.model_copy(update={"sampling": Sampling(reasoning_effort=level)})
            for level in ("low", "high")
        )
        assert await check_effort(server, low) is None
        assert (await server.prompt(ChatRequest(opening(), 1, 0, model=low))).startswith("low")
        if strict:
            with pytest.raises(BadInput, match="refuses --reasoning-effort high") as refusal:
                await check_effort(server, high)
        words = refusal.value.fix if strict else await check_effort(server, high)
        assert words.endswith("Its levels are low, medium, xhigh.")
