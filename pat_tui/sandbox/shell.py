"""Commands in a container, which is replaced whenever it dies."""

import asyncio
import shlex
import time
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field

from pat_tui.domain import limits
from pat_tui.domain.errors import AgentLost, PatError
from pat_tui.domain.shell import CommandResult, Ending, explain
from pat_tui.domain.text import join_ends, well_formed
from pat_tui.sandbox.channel import Channel, ChannelBroken
from pat_tui.sandbox.container_spec import ContainerSpec
from pat_tui.sandbox.podman import Podman

Patience = Callable[[], Awaitable[bool]]

_GRACE_SECONDS = 20.0
_RETRIES = 3  # while other containers can start


class _Answer(BaseModel):
    head: str = ""
    tail: str = ""
    cut: Annotated[int, Field(ge=0, lt=2**63)] = 0
    status: Annotated[int, Field(gt=-256, lt=256)]
    ending: Ending


class ContainerShell:
    """One command at a time, each in a fresh bash. Files and background jobs last between them.

    If a container does not start, `patience` waits until the machine can start any at all, and
    says whether it had to.
    """

    def __init__(
        self, podman: Podman, box: ContainerSpec, patience: Patience | None = None
    ) -> None:
        self._patience = patience
        self._podman = podman
        self._box = box
        self._container = ""
        self._channel: Channel | None = None

    async def __aenter__(self) -> Self:
        await self.connect()
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self.abandon()
        else:
            await self.end()

    async def run(
        self, command: str, timeout: float, keep: int = limits.SHOWN_OUTPUT, stdin: str = ""
    ) -> CommandResult:
        """Keeps `keep` bytes of the output, from its two ends."""
        channel = await self._connect_patiently()
        start = time.monotonic()
        try:
            # The supervisor shares a user with the commands, so pat keeps its own deadline too.
            async with asyncio.timeout(timeout + _GRACE_SECONDS):
                await channel.send(
                    {"command": command, "stdin": stdin, "timeout": timeout, "keep": keep}
                )
                answer = _Answer.model_validate_json(await channel.receive())
        except (ChannelBroken, TimeoutError, ValueError):
            answer = _Answer(status=137, ending="crash")
        except asyncio.CancelledError:
            self.abandon()  # or this command's answer would be taken for the next one's
            raise
        seconds = time.monotonic() - start
        if answer.ending == "crash":
            await self._remove()
        output = (
            join_ends(answer.head, f"{answer.cut:,} bytes", answer.tail)
            if answer.cut
            else answer.head + answer.tail
        )
        remark = explain(answer.ending, timeout, self._box.resources)
        return CommandResult(well_formed(output), answer.status, seconds, answer.ending, remark)

    async def write_file(self, path: str, content: str) -> CommandResult:
        """Writes from inside the container, where a link can lead nowhere that matters."""
        folder = shlex.quote(str(PurePosixPath(path).parent))
        command = f"mkdir -p -- {folder} && cat > {shlex.quote(path)}"
        return await self.run(command, limits.COMMAND_SECONDS, stdin=content)

    async def signal_jobs(self, name: Literal["STOP", "CONT"]) -> None:
        """Holds the background jobs, or lets them go on."""
        if self._channel and not self._channel.ended:
            await self.run(f"kill -{name} -1", limits.COMMAND_SECONDS)

    async def connect(self) -> Channel:
        if self._channel and self._channel.ended:
            await self._remove()
        if self._channel is None:
            self._container, self._channel = await self._podman.start(self._box)
        return self._channel

    async def end(self) -> None:
        """Returns once nothing runs in the container. Podman removes it by itself."""
        if self._channel:
            try:
                await asyncio.wait_for(self._channel.hang_up(), _GRACE_SECONDS)
            except TimeoutError:
                await self._remove()
        self.abandon()

    def abandon(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None

    async def _connect_patiently(self) -> Channel:
        tries = 0
        while True:
            try:
                return await self.connect()
            except PatError as error:
                if not self._patience or tries == _RETRIES:
                    raise AgentLost(error.cause, error.fix) from error
            tries += not await self._patience()

    async def _remove(self) -> None:
        self.abandon()
        await self._podman.remove(self._container)
