"""Sending a command to a live run."""

import asyncio
from contextlib import closing
from pathlib import Path

from pat_tui.control.messages import TOO_LONG, Acknowledgement
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.steering import Command

_PATIENCE = 30.0


async def send(socket: Path | None, command: Command) -> str:
    """The engine's word on a command that it has stored. `socket` is None if no engine runs."""
    if socket is None:
        raise PatError(
            "the run is not running",
            "`pat status RUN` shows how it ended, and `pat resume RUN` continues it.",
        )
    if len(line := command.model_dump_json().encode()) > limits.CONTROL_MESSAGE:
        raise BadInput(TOO_LONG, "Shorten it.")
    try:
        async with asyncio.timeout(_PATIENCE):
            reader, writer = await asyncio.open_unix_connection(socket)
            with closing(writer):
                writer.write(line + b"\n")
                answer = Acknowledgement.model_validate_json(await reader.readline())
    except PermissionError:
        raise PatError("only the run's owner can steer it", "Run this as that user.") from None
    except (OSError, ValueError):
        raise PatError(
            "the run's engine did not answer", "See whether it has ended, with `pat status RUN`."
        ) from None
    if not answer.accepted:
        raise BadInput(answer.text, answer.fix)
    return answer.text
