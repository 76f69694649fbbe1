"""Driving one run from the start, or from where it ended, until it ends."""

import asyncio
import resource
import signal
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from pathlib import Path

from pat_tui.agent.prompting import prompts_hash
from pat_tui.control.server import listen
from pat_tui.domain.errors import PatError
from pat_tui.domain.settings import Settings
from pat_tui.domain.spec import RunSpec
from pat_tui.engine.crew import Crew
from pat_tui.engine.steering import Helm
from pat_tui.host import hardware
from pat_tui.host.folders import private_folder, remove_tree
from pat_tui.host.progress import say
from pat_tui.sandbox.podman import open_podman
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.serving.pool import Pool, open_pool
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.store.writer import Writer, open_writer

_GRACE_SECONDS = 5.0
_READING_SECONDS = 2.0


class Job(Settings):
    """For a run that is not `new`, `spec` is the stored one as fitted to today's machine."""

    run: Path
    spec: RunSpec
    new: bool


async def drive(job: Job, ready: Callable[[], None]) -> None:
    """Calls `ready` once turns begin. A failure is stored, and then raised."""
    run = RunFolder(job.run)
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # each agent holds two sockets
    async with open_writer(run, job.spec if job.new else None) as writer:
        with Reader(run) as reader:
            engine = _Engine(job.spec, reader, writer, ready)
            try:
                finished = await engine.run()
            except Exception as error:
                known = isinstance(error, PatError)
                with suppress(PatError):  # the database itself may be what failed
                    await writer.engine_ended("failed", str(error) if known else repr(error))
                raise
            await writer.engine_ended("finished" if finished else "stopped", None)


class _Engine:
    def __init__(
        self, spec: RunSpec, reader: Reader, writer: Writer, ready: Callable[[], None]
    ) -> None:
        self._spec = spec
        self._reader = reader
        self._writer = writer
        self._ready = ready
        self._helm = Helm(reader, writer)
        self._started = False

    async def run(self) -> bool:
        """Whether the run has finished. Nothing is left running when this returns."""
        loop, halting = asyncio.get_running_loop(), self._helm.halting
        async with AsyncExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, halting.set)
            sockets = await stack.enter_async_context(private_folder())
            await stack.enter_async_context(listen(sockets / "control.sock", self._helm.obey))
            await self._writer.engine_started(sockets / "control.sock", self._spec)
            if self._spec.wall_time:
                stack.callback(loop.call_later(self._spec.wall_time, halting.set).cancel)

            starting = asyncio.create_task(self._start(stack, sockets))
            halted = asyncio.create_task(halting.wait())
            await asyncio.wait([starting, halted], return_when=asyncio.FIRST_COMPLETED)
            halted.cancel()
            if starting.cancel():
                await asyncio.wait([starting])
                return False
            crew, pool = starting.result()

            self._started = True
            self._reader.run.started.touch()
            self._ready()
            readings = asyncio.create_task(self._take_readings(pool))
            try:
                await crew.work(_GRACE_SECONDS)
            finally:
                halting.set()
                readings.cancel()
            await self._take_reading(pool)
            return crew.finished

    async def _start(self, stack: AsyncExitStack, sockets: Path) -> tuple[Crew, Pool]:
        run, spec = self._reader.run, self._spec
        if spec.prompts_hash != prompts_hash():
            self._report("This version of pat words its tools and notes differently.")
        remove_tree(run.scratch)
        run.scratch.mkdir(mode=0o700)
        stack.callback(remove_tree, run.scratch)
        pool = await stack.enter_async_context(
            open_pool(spec.serving, spec.model, run.log, self._report)
        )
        podman = await stack.enter_async_context(open_podman(sockets, run.log("podman")))
        await self._writer.engine_limits(podman.limits)
        crew = Crew(spec, self._reader, self._helm, pool)
        stack.callback(crew.disband)
        await crew.assemble(Sandbox(podman, spec.task, run.path), self._writer)
        return crew, pool

    def _report(self, incident: str) -> None:
        self._writer.incident(incident)
        if not self._started:
            say(incident)

    async def _take_readings(self, pool: Pool) -> None:
        while True:
            with suppress(PatError):  # a failing disk also fails the agents' writes, which say so
                await self._take_reading(pool)
            await asyncio.sleep(_READING_SECONDS)

    async def _take_reading(self, pool: Pool) -> None:
        sample = await asyncio.to_thread(hardware.sample)
        await self._writer.machine(
            replace(sample, serving=pool.sample()), pool.scheduler.generating
        )
