"""The engine's end of an agent CLI's requests.

They come through the container's own command channel, by way of relay.py. So the engine listens
on nothing, the channel says whose request it is, and a request is read only when one is wanted.
"""

import asyncio
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from pathlib import Path

from pat_tui.agent.harnesses import responses
from pat_tui.agent.harnesses.harness import AgentCli
from pat_tui.agent.harnesses.responses import Request
from pat_tui.agent.protocols import Shell
from pat_tui.domain.errors import AgentLost
from pat_tui.domain.inference.chat import Message, ToolCall, Usage
from pat_tui.domain.shell import CommandResult
from pat_tui.domain.task import OWN_PYTHON
from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB

PAUSES = (1.0, 4.0, 15.0)
REQUEST_BYTES = 8 * MIB
CLI_PORT, _ENGINE_PORT = 61471, 61472  # above the range that the kernel hands out

_PATIENCE = 300.0  # seconds for a CLI that runs no call, among hundreds that start at once
_REFUSALS = 100  # in a row, after which whatever keeps asking is ended with its container
_NO_RELAY = 111
_TRADE = f"exec 3<>/dev/tcp/127.0.0.1/{_ENGINE_PORT} || exit {_NO_RELAY}; cat >&3 && cat <&3"
_REFUSAL = responses.refusal("This port serves only the program that drives you.")


class WorkspaceFull(AgentLost):
    """Nothing can be written in such a container, so no CLI can start in it."""


@dataclass(frozen=True)
class Exchange:
    """`results` is None if the CLI has ended, and `begun` false if that was before the answer.

    `remark` tells of a limit that was reached.
    """

    results: Sequence[str] | None
    said: Sequence[Message]
    seconds: float
    remark: str
    begun: bool = True


class Gateway:
    """While the CLI runs, one request of its is always `held`, which keeps it waiting."""

    def __init__(self, cli: AgentCli, shell: Shell, task: str, tokens: int) -> None:
        self.held: Request | None = None
        self._cli = cli
        self._shell = shell
        self._task = task
        command = cli.command(f"http://127.0.0.1:{CLI_PORT}/v1", tokens)
        words = (OWN_PYTHON, "-c", _relay(), command, CLI_PORT, _ENGINE_PORT, REQUEST_BYTES)
        self._launch = shlex.join(map(str, words))
        self._opening: Sequence[Message] = ()
        self._numbers = count(1)

    @property
    def summary_prompt(self) -> str | None:
        """What the CLI asks, if it is compacting its context."""
        held = self.held
        return held.said[-1].content if held and held.said and self._cli.compacts(held) else None

    async def start(self) -> Request:
        """If it is not running. It needs no past, since the engine keeps the conversation."""
        pauses = iter(PAUSES)
        while self.held is None:
            if (await self._shell.run("true", _PATIENCE, 100)).ending == "disk":
                raise WorkspaceFull(
                    f"{self._cli.name} cannot start, as the agent's workspace is over its limit",
                    "Raise `disk` in task.toml above the size of the task's starting files.",
                )
            result = await self._shell.run(self._launch, _PATIENCE, 1000, self._task)
            if result.status == 0:
                result = await self._trade("", _PATIENCE)
            if request := _request(result):
                self.held, self._opening = request, request.said
            elif pause := next(pauses, None):
                await self._shell.end()
                await asyncio.sleep(pause)
            else:
                words = one_line(str(result).removeprefix("ended"), 600)
                raise AgentLost(
                    f"{self._cli.name} does not start: {words}",
                    "Check that the task's memory leaves room for it, and install it again.",
                )
        return self.held

    async def answer(
        self, text: str, calls: Sequence[ToolCall], usage: Usage, timeout: float = _PATIENCE
    ) -> Exchange:
        """Lets the CLI run the calls, and returns when it next asks for the model."""
        held = await self.start()
        known = self._opening if self._cli.compacts(held) else held.said
        # Some servers use the same ids in every reply, and an old result would pass for the new.
        calls = [replace(call, id=f"call-{next(self._numbers)}") for call in calls]
        response, seconds, remark = responses.answer(text, calls, usage), 0.0, ""
        self.held = None
        for refusals in range(_REFUSALS):
            result = await self._trade(response, max(0.0, timeout - seconds))
            begun = bool(refusals) or result.status != _NO_RELAY
            seconds, remark = seconds + result.seconds, result.remark or remark
            if not result.output.startswith("request\n"):
                break
            request = _request(result)
            if request and _follows(request, held, calls):
                self.held = request
                said = request.said[:-1] if self.summary_prompt else request.said
                results = [request.results[call.id] for call in calls]
                return Exchange(results, [m for m in said if m not in known], seconds, remark)
            response = _REFUSAL
        await self._shell.end()
        return Exchange(None, (), seconds, remark, begun)

    async def _trade(self, response: str, timeout: float) -> CommandResult:
        line = json.dumps(response) + "\n"
        return await self._shell.run(_TRADE, timeout, 2 * REQUEST_BYTES + 100, line)


def _request(result: CommandResult) -> Request | None:
    kind, _, body = result.output.partition("\n")
    try:
        return responses.read_request(body) if kind == "request" else None
    except ValueError:
        return None


def _follows(request: Request, last: Request, calls: Sequence[ToolCall]) -> bool:
    return request.session == last.session and all(call.id in request.results for call in calls)


@cache
def _relay() -> str:
    return Path(__file__).with_name("relay.py").read_text(encoding="utf-8")
