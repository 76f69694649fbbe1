"""Receives an agent CLI's requests for the model, and answers them.

Requests come through the container's own command channel, by way of relay.py. So the engine
listens on no port, the channel identifies the agent, and a request is read only when it is wanted.
"""

import asyncio
import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from pat_tui.agent.harnesses import responses
from pat_tui.agent.harnesses.cli_protocol import AgentCli
from pat_tui.agent.harnesses.responses import CliRequest
from pat_tui.agent.protocols import Shell
from pat_tui.domain.errors import AgentLost
from pat_tui.domain.inference.chat import Message, ToolCall, Usage
from pat_tui.domain.shell import CommandResult
from pat_tui.domain.task import OWN_PYTHON
from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB

REQUEST_BYTES = 8 * MIB
CLI_PORT, _ENGINE_PORT = 61471, 61472  # above the range that the kernel hands out

_RESTART_DELAYS = (1.0, 4.0, 15.0)
_TIMEOUT = 300.0  # for a CLI that runs no call. It is long, as hundreds may start at once.
_MAX_REFUSALS = 100  # in a row, after which the container is ended
_NO_RELAY = 111
_SEND = f"exec 3<>/dev/tcp/127.0.0.1/{_ENGINE_PORT} || exit {_NO_RELAY}; cat >&3 && cat <&3"
_REFUSAL = responses.refusal("This port serves only the program that drives you.")
_RELAY_SOURCE = Path(__file__).with_name("relay.py").read_text(encoding="utf-8")


class WorkspaceFull(AgentLost):
    """The workspace is over its limit, so nothing can be written and no CLI can start."""


@dataclass(frozen=True)
class Exchange:
    """What the CLI did between an answer and its next request."""

    results: Sequence[str] | None  # None if the CLI has ended
    messages: Sequence[Message]  # those that it added to the conversation
    seconds: float
    remark: str  # names any limit that was reached
    delivered: bool = True  # false if the CLI had ended before the answer


class Gateway:
    """While the CLI runs, one of its requests is always pending, which keeps it waiting."""

    def __init__(self, cli: AgentCli, shell: Shell, task: str, tokens: int) -> None:
        self._cli = cli
        self._shell = shell
        self._task = task
        command = cli.command(f"http://127.0.0.1:{CLI_PORT}/v1", tokens)
        words = (OWN_PYTHON, "-c", _RELAY_SOURCE, command, CLI_PORT, _ENGINE_PORT, REQUEST_BYTES)
        self._start_command = shlex.join(map(str, words))
        self._pending: CliRequest | None = None
        self._opening: Sequence[Message] = ()
        self._call_ids = count(1)

    @property
    def summary_prompt(self) -> str | None:
        """The CLI's request for a summary, if it is compacting its context."""
        request = self._pending
        if request and request.messages and self._cli.compacts(request):
            return request.messages[-1].content
        return None

    async def start(self) -> CliRequest:
        """Starts the CLI unless it runs. It needs no history, as pat keeps the conversation."""
        delays = iter(_RESTART_DELAYS)
        while self._pending is None:
            if (await self._shell.run("true", _TIMEOUT, 100)).ending == "disk":
                raise WorkspaceFull(
                    f"{self._cli.name} cannot start, as the agent's workspace is over its limit",
                    "Raise `disk` in task.toml above the size of the task's starting files.",
                )
            result = await self._shell.run(self._start_command, _TIMEOUT, 1000, self._task)
            if result.status == 0:
                result = await self._send("", _TIMEOUT)
            if request := _parse_request(result):
                self._pending, self._opening = request, request.messages
            elif delay := next(delays, None):
                await self._shell.end()
                await asyncio.sleep(delay)
            else:
                output = one_line(str(result).removeprefix("ended"), 600)
                raise AgentLost(
                    f"{self._cli.name} does not start: {output}",
                    "Check that the task's memory leaves room for it, and install it again.",
                )
        return self._pending

    async def answer(
        self, text: str, calls: Sequence[ToolCall], usage: Usage, timeout: float = _TIMEOUT
    ) -> Exchange:
        """Answers the pending request. Returns when the CLI has run the calls and asks again."""
        last = await self.start()
        known = self._opening if self._cli.compacts(last) else last.messages
        # Some servers use the same ids in every reply, and an old result would pass for the new.
        calls = [replace(call, id=f"call-{next(self._call_ids)}") for call in calls]
        response, seconds, remark = responses.answer(text, calls, usage), 0.0, ""
        self._pending = None
        for refusals in range(_MAX_REFUSALS):
            result = await self._send(response, max(0.0, timeout - seconds))
            delivered = bool(refusals) or result.status != _NO_RELAY
            seconds, remark = seconds + result.seconds, result.remark or remark
            if not result.output.startswith("request\n"):
                break
            request = _parse_request(result)
            if request and _follows(request, last, calls):
                self._pending = request
                messages = request.messages[:-1] if self.summary_prompt else request.messages
                results = [request.results[call.id] for call in calls]
                return Exchange(results, [m for m in messages if m not in known], seconds, remark)
            response = _REFUSAL  # it came from some other program in the container
        await self._shell.end()
        return Exchange(None, (), seconds, remark, delivered)

    async def _send(self, response: str, timeout: float) -> CommandResult:
        """Gives the relay a response. The command's output is the relay's next message."""
        line = json.dumps(response) + "\n"
        return await self._shell.run(_SEND, timeout, 2 * REQUEST_BYTES + 100, line)


def _parse_request(result: CommandResult) -> CliRequest | None:
    kind, _, body = result.output.partition("\n")
    try:
        return responses.read_request(body) if kind == "request" else None
    except ValueError:
        return None


def _follows(request: CliRequest, last: CliRequest, calls: Sequence[ToolCall]) -> bool:
    return request.session == last.session and all(call.id in request.results for call in calls)
