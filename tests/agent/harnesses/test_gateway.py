"""What needs no container. test_codex.py runs the real CLI."""

import asyncio
import json

import pytest

from pat_tui.agent.harnesses import codex, gateway, responses
from pat_tui.agent.harnesses.codex import Codex
from pat_tui.agent.harnesses.gateway import Gateway
from pat_tui.agent.harnesses.registry import check_model, installation
from pat_tui.domain.errors import AgentLost, BadInput
from pat_tui.domain.experiment.options import RunOptions
from pat_tui.domain.inference.chat import ToolCall, Usage
from pat_tui.domain.shell import CommandResult
from pat_tui.engine.planning.runs import draft_run


class Container:
    """Whatever it is asked, its relay says the same."""

    def __init__(self, output):
        self.output = output
        self.commands = self.ends = 0

    async def run(self, *_):
        self.commands += 1
        return CommandResult(self.output, 0, 0.0)

    async def end(self):
        self.ends += 1


async def test_a_cli_that_keeps_crashing_is_tried_ever_more_slowly_and_then_given_up(monkeypatch):
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    container = Container("ended\nError: \x1b[31mout of memory")
    with pytest.raises(AgentLost, match=r"Codex does not start: Error: \\x1b\[31mout of memory"):
        await Gateway(Codex(), container, "task", 1000).start()
    assert (pauses, container.ends) == ([1, 4, 15], 3)


async def test_a_flood_of_other_requests_ends_the_container():
    container = Container(f"request\n{json.dumps({'input': []})}")
    call = ToolCall("c", "exec_command", "{}")
    exchange = await Gateway(Codex(), container, "task", 1000).answer("", [call], Usage())
    assert (exchange.results, container.ends) == (None, 1)
    assert container.commands < 2 * gateway._MAX_REFUSALS


def test_a_refusal_is_a_standard_http_error():
    assert responses.refusal("No.").startswith("HTTP/1.1 400 Bad Request\r\n")


def test_a_missing_extra_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setattr(codex, "_PACKAGE", "not-installed")
    assert installation("native") is None
    with pytest.raises(BadInput, match=r"pip install '\.\[codex\]'"):
        installation("codex")


@pytest.mark.parametrize(
    ("native_tools", "context", "words"),
    [(False, 32_768, "needs a model with tool calls"), (True, 8192, "Give --context 16384")],
)
def test_a_model_that_codex_cannot_use_is_refused(native_tools, context, words):
    spec = draft_run(RunOptions("circle-packing", agents=1, team_size=1, harness="codex"))
    spec = spec.model_copy(update={"model": spec.model.model_copy(update={"context": context})})
    with pytest.raises(BadInput, match=words):
        check_model(spec, native_tools=native_tools)
    check_model(spec.model_copy(update={"harness": "native"}), native_tools=native_tools)
