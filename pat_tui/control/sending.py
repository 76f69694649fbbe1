"""Getting a command to a run, whether or not it has an engine."""

import asyncio
import os

from pat_tui.control.client import send
from pat_tui.domain.errors import PatError
from pat_tui.domain.steering import Command
from pat_tui.store.reader import Reader
from pat_tui.store.writer import open_writer


async def deliver(reader: Reader, command: Command) -> str:
    """What became of it. Only an exclusion can be made while no engine runs."""
    socket = await asyncio.to_thread(reader.socket)
    if socket or command.action != "exclude":
        return await send(socket, command)
    if os.geteuid() not in (0, reader.run.database.stat().st_uid):
        raise PatError("only the run's owner can steer it", "Run this as that user.")
    async with open_writer(reader.run) as writer:
        if not reader.roster().changes(command):
            return f"Nothing to do: {command} already holds."
        await writer.command(command)
    return f"Done: {command}."
