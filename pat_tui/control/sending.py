"""Getting a command to a run, whether or not it has an engine."""

import asyncio
import os
from pathlib import Path

from pat_tui.control.client import send
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.units import plural
from pat_tui.store.experiment import ExperimentFolder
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
        if not reader.desired().changes(command):
            return f"Nothing to do: {command} already holds."
        await writer.command(command)
    return f"Done: {command}."


async def deliver_to_sweep(sweep: ExperimentFolder, command: Command) -> str:
    """Pauses, resumes or stops all its live cells at once, lest one take up another's slots."""
    sockets = await asyncio.to_thread(_live_sockets, sweep)
    if not sockets:
        if command.action == "stop":
            return "Nothing to do: the sweep is not running."
        raise PatError("the sweep is not running", "`pat resume SWEEP` continues it.")
    answers = await asyncio.gather(
        *(send(socket, command) for socket in sockets), return_exceptions=True
    )
    still_live = await asyncio.to_thread(_live_sockets, sweep)
    for socket, answer in zip(sockets, answers, strict=True):
        if isinstance(answer, BaseException) and socket in still_live:  # others have just finished
            raise answer
    if command.action == "stop":
        return "Stopping the sweep."
    return f"Stored: {command.action} {plural(len(sockets), 'cell')}, as the current turns end."


def _live_sockets(sweep: ExperimentFolder) -> list[Path]:
    sockets = []
    for run in sweep.runs():
        with Reader(run) as reader:
            sockets.append(reader.socket())
    return list(filter(None, sockets))
