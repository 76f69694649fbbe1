"""One run in an engine's hands: its lock, its records, its socket and its ending."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pat_tui.agent.prompting import prompts_hash
from pat_tui.control.server import listen
from pat_tui.domain.errors import PatError
from pat_tui.domain.spec import RunSpec
from pat_tui.domain.status import RunState
from pat_tui.engine.crew import Crew
from pat_tui.engine.lookout import open_lookout
from pat_tui.engine.purse import Bill, Purse
from pat_tui.engine.steering import Helm
from pat_tui.engine.tenancy import Tenancy
from pat_tui.host.folders import remove_tree
from pat_tui.judge.rig import Rig
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.serving.pool import Pool
from pat_tui.store.folder import RunFolder
from pat_tui.store.hold import open_hold
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer, open_writer

_GRACE_SECONDS = 5.0


@asynccontextmanager
async def open_run(folder: RunFolder, spec: RunSpec) -> AsyncIterator["LiveRun"]:
    folder.prepare()
    async with AsyncExitStack() as stack:
        writer = await stack.enter_async_context(open_writer(folder, spec))
        run = LiveRun(spec, stack.enter_context(Reader(folder)), writer, stack)
        try:
            yield run
        except Exception as failure:
            run.failure = run.failure or failure
            raise
        finally:
            await run.end()


class LiveRun:
    def __init__(self, spec: RunSpec, reader: Reader, writer: Writer, held: AsyncExitStack) -> None:
        self.spec = spec
        self.folder = reader.run
        self.writer = writer
        self.helm = Helm(reader, writer, held.enter_context(open_hold(reader.run)))
        self.lookout = held.enter_context(open_lookout(reader.run))
        self.failure: Exception | None = None
        self.purse: Purse | None = None
        self.ended = False
        self._reader = reader
        self._held = held
        self._finished = False

    async def take_commands(self, socket: Path) -> None:
        await self._held.enter_async_context(listen(socket, self.helm.obey))
        await self.writer.engine_started(socket, self.spec)

    async def assemble(self, pool: Pool, sandbox: Sandbox, rig: Rig) -> Crew:
        folder, spec = self.folder, self.spec
        await asyncio.to_thread(remove_tree, folder.scratch)
        folder.scratch.mkdir(mode=0o700)
        self._held.callback(remove_tree, folder.scratch)
        prices = self._reader.spec.model.prices  # a run keeps those that it began with
        bill = Bill(self.purse, prices, self.writer) if self.purse and prices else None
        tenancy = Tenancy(pool, folder.path.name, spec.model, bill, self.writer.incident)
        crew = Crew(spec, self._reader, self.helm, tenancy)
        if spec.prompts_hash != prompts_hash(spec.prompts):
            self.writer.incident("This version of pat words its tools and notes differently.")
        for name in crew.prompts.unused:
            self.writer.incident(f"Your prompt {name} has no effect: this model is not sent it.")
        await crew.assemble(sandbox, rig, self.lookout, self.writer)
        return crew

    async def work(self, crew: Crew) -> None:
        """A failure is kept and not raised, since other runs can go on."""
        self.folder.started.touch()
        self.writer.patience = self.helm.holds.wait_for_database
        try:
            await crew.work(_GRACE_SECONDS)
            self._finished = crew.finished
        except Exception as failure:
            self.failure = failure
        finally:
            self.helm.halting.set()
            crew.disband()

    async def end(self) -> None:
        """Stores the outcome, and lets go of the run."""
        if self.ended:
            return
        self.ended, failure = True, self.failure
        self.helm.halting.set()
        outcome: RunState = "failed" if failure else "finished" if self._finished else "stopped"
        error = (str if isinstance(failure, PatError) else repr)(failure) if failure else None
        async with self._held:
            try:
                await self.writer.engine_ended(outcome, error)
            except PatError as unwritten:  # the database itself may be what failed
                self.failure = failure or unwritten
