"""Taking the operator's commands: checked, stored, and only then acknowledged."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.forum import OPERATOR
from pat_tui.domain.experiment.steering import Command
from pat_tui.engine.health.auto_pause import AutoPause
from pat_tui.engine.run.forums import Forums
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer


class RunController:
    """`notify` tells agents that their orders have changed, and says if all have complied."""

    def __init__(self, reader: Reader, writer: Writer, show_hold: Callable[[str], None]) -> None:
        self.desired = reader.desired()
        self.forums = Forums(reader, writer, self.desired)
        self.halting = asyncio.Event()
        self.holds = AutoPause(show_hold, writer.incident, self.halting)
        self.notify: Callable[[Sequence[str]], Awaitable[bool]] | None = None
        self._writer = writer
        self._keys = {entry.command.key for entry in reader.interventions()}

    async def handle(self, command: Command) -> str:
        if command.action == "post":  # so that sending the same post again is harmless too
            content = command.model_dump_json(exclude={"key"}).encode()
            command = command.model_copy(update={"key": hashlib.sha256(content).hexdigest()})
        stops_run = command.action == "stop" and command.target is None
        if command.key in self._keys or not self.desired.changes(command):
            if command.action == "resume" and (trouble := self.holds.trouble):
                raise PatError(f"the run waits because {trouble.cause}", trouble.fix)
            await self._writer.settle()
            return f"Nothing to do: {command} already holds."
        if self.halting.is_set() and not stops_run:
            raise PatError("the run is ending", "Steer it after `pat resume RUN`.")

        # Nothing waits between the check and the write, so commands cannot cross.
        post = None
        if command.action == "post" and command.target:
            title = " ".join((command.title or "").split())
            post = self.forums.post(command.target, OPERATOR, title, command.body or "")
        self._keys.add(command.key)
        self.desired.apply(command)
        stored = self._writer.command(command, post)
        if stops_run:
            self.halting.set()
        concerns_agents = not stops_run and command.action not in ("post", "exclude")
        complied = True
        if concerns_agents and self.notify:
            complied = await self.notify(self.desired.members(command.target))
        await stored

        if stops_run:
            return "Stopping the run."
        if post:
            return f"Posted to {post.team} as #{post.heading.id}."
        return f"Done: {command}." if complied else f"Stored: {command}, as the current turns end."
