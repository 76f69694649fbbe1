"""The engine's end of the control socket."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

from pat_tui.control.messages import TOO_LONG, Acknowledgement
from pat_tui.domain import limits
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.steering import Command

_PATIENCE = 10.0

Handler = Callable[[Command], Awaitable[str]]


@asynccontextmanager
async def listen(socket: Path, handle: Handler) -> AsyncIterator[None]:
    """Only the run's owner can connect, provided that `socket` lies in a private folder."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, TimeoutError):
            answer = await answer_to(reader, handle)
            writer.write(answer.model_dump_json().encode() + b"\n")
            await writer.drain()

    with closing(await asyncio.start_unix_server(serve, socket, limit=limits.CONTROL_MESSAGE)):
        yield


async def answer_to(reader: asyncio.StreamReader, handle: Handler) -> Acknowledgement:
    try:
        line = await asyncio.wait_for(reader.readline(), _PATIENCE)
    except ValueError:
        return Acknowledgement(accepted=False, text=TOO_LONG, fix="Shorten it.")
    try:
        command = Command.model_validate_json(line)
    except ValueError:
        return Acknowledgement(
            accepted=False,
            text="the engine does not know this command",
            fix="Use the version of pat that started the run.",
        )
    try:
        return Acknowledgement(accepted=True, text=await handle(command))
    except PatError as error:
        return Acknowledgement(accepted=False, text=error.cause, fix=error.fix)
