"""One run in an engine's hands: its lock, its records, its socket and its ending."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pat_tui.agent.prompting import prompts_hash
from pat_tui.control.server import listen
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import RunState
from pat_tui.engine.health.health_checks import open_health
from pat_tui.engine.run.agents import RunAgents
from pat_tui.engine.run.controller import RunController
from pat_tui.engine.run.model_client import ModelClient
from pat_tui.engine.spend.spend_limiter import CostTracker, SpendLimiter
from pat_tui.host.folders import remove_tree
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.serving.pool import ServerPool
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
        self.controller = RunController(reader, writer, held.enter_context(open_hold(reader.run)))
        self.health = held.enter_context(open_health(reader.run))
        self.failure: Exception | None = None
        self.limiter: SpendLimiter | None = None
        self.ended = False
        self._reader = reader
        self._held = held
        self._finished = False

    async def take_commands(self, socket: Path) -> None:
        await self._held.enter_async_context(listen(socket, self.controller.handle))
        await self.writer.engine_started(socket, self.spec)

    async def assemble(
        self, pool: ServerPool, sandbox: Sandbox, allocator: ResourceAllocator
    ) -> RunAgents:
        folder, spec = self.folder, self.spec
        await asyncio.to_thread(remove_tree, folder.scratch)
        folder.scratch.mkdir(mode=0o700)
        self._held.callback(remove_tree, folder.scratch)
        prices = self._reader.spec.model.prices  # a run keeps those that it began with
        costs = CostTracker(self.limiter, prices, self.writer) if self.limiter and prices else None
        client = ModelClient(pool, folder.path.name, spec.model, costs, self.writer.incident)
        crew = RunAgents(spec, self._reader, self.controller, client)
        if spec.prompts_hash != prompts_hash(spec.prompts):
            self.writer.incident("This version of pat words its tools and notes differently.")
        for name in crew.prompts.unused:
            self.writer.incident(f"Your prompt {name} has no effect: this model is not sent it.")
        await crew.assemble(sandbox, allocator, self.health, self.writer)
        return crew

    async def work(self, crew: RunAgents) -> None:
        """A failure is kept and not raised, since other runs can go on."""
        self.folder.started.touch()
        self.writer.patience = self.controller.holds.wait_for_database
        try:
            await crew.work(_GRACE_SECONDS)
            self._finished = crew.finished
        except Exception as failure:
            self.failure = failure
        finally:
            self.controller.halting.set()
            crew.disband()

    async def end(self) -> None:
        """Stores the outcome, and lets go of the run."""
        if self.ended:
            return
        self.ended, failure = True, self.failure
        self.controller.halting.set()
        outcome: RunState = "failed" if failure else "finished" if self._finished else "stopped"
        error = (str if isinstance(failure, PatError) else repr)(failure) if failure else None
        async with self._held:
            try:
                await self.writer.engine_ended(outcome, error)
            except PatError as unwritten:  # the database itself may be what failed
                self.failure = failure or unwritten
