"""Runs that share one set of servers, from starting those to stopping them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from itertools import count

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.serving import LocalServing, RemoteServing
from pat_tui.domain.units import plural
from pat_tui.engine.health.health_checks import Gone, model_trouble
from pat_tui.engine.planning.resume import same_task
from pat_tui.engine.run.admission import Admission
from pat_tui.engine.run.agent_runner import AgentRunner
from pat_tui.engine.run.agents import RunAgents
from pat_tui.engine.run.live_run import LiveRun
from pat_tui.host import hardware
from pat_tui.host.clock import CLOCK
from pat_tui.host.folders import private_folder
from pat_tui.host.progress import say, step
from pat_tui.host.task_gpus import find_task_gpus
from pat_tui.host.together import together
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.sandbox.podman import open_podman
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.serving.llamacpp.local_pool import LocalPool
from pat_tui.serving.llamacpp.probes import check_effort
from pat_tui.serving.pool import ServerPool, open_pool
from pat_tui.store.folder import Folder

_READING_SECONDS = 2.0
_LOOK_SECONDS = 0.5
_IDLE_READINGS = 30  # a cell with no team at work stores only one reading in this many


class RunGroup:
    """`home` is the sweep's folder, or the one run's."""

    def __init__(self, runs: Sequence[LiveRun], home: Folder, *, sweep: bool) -> None:
        self._runs = runs
        self._home = home
        self._sweep = sweep
        self._crews: dict[LiveRun, RunAgents] = {}

    @property
    def _live(self) -> list[LiveRun]:
        return [run for run in self._runs if not run.ended]

    async def perform(self, ready: Callable[[], None]) -> None:
        """Calls `ready` once turns begin. Nothing is left running when this returns."""
        async with AsyncExitStack() as stack:
            starting = asyncio.create_task(self._start(stack))
            halted = asyncio.create_task(
                together(run.controller.halting.wait() for run in self._runs)
            )
            await asyncio.wait([starting, halted], return_when=asyncio.FIRST_COMPLETED)
            halted.cancel()
            if starting.cancel():
                await asyncio.wait([starting])
                return
            pool, admission = starting.result()
            ready()
            async with asyncio.TaskGroup() as group:
                chores = [admission.keep_up(), self._take_readings(pool)]
                chores += [self._watch_folders(), self._watch_model()]
                tasks = [group.create_task(chore) for chore in chores]
                await together(self._work(run, pool) for run in self._runs)
                for task in tasks:
                    task.cancel()

    async def _start(self, stack: AsyncExitStack) -> tuple[ServerPool, Admission]:
        for spec in {run.spec.task_hash: run.spec for run in self._runs}.values():
            await asyncio.to_thread(same_task, spec)  # a stage can begin hours after its plan
        lead = max((run.spec for run in self._runs), key=lambda spec: spec.model.context)
        gpus = find_task_gpus(sorted({uuid for run in self._runs for uuid in run.spec.task_gpus}))
        allocator = ResourceAllocator([run.spec.task.settings for run in self._runs], gpus)
        stack.enter_context(hardware.confined_to(allocator.everyday))
        pool = await stack.enter_async_context(
            open_pool(_on_own_cores(lead.serving), lead.model, self._home.log, self._report)
        )
        await self._check_efforts(pool)
        sockets = await stack.enter_async_context(private_folder())
        podman = await stack.enter_async_context(
            open_podman(sockets, self._home.log("podman"), self._report)
        )
        for run in self._runs:
            await run.writer.engine_limits(podman.limits)
            sandbox = Sandbox(podman, run.spec.task, self._home.path)
            self._crews[run] = await run.assemble(pool, sandbox, allocator)
            stack.callback(self._crews[run].disband)
        admission = Admission(list(self._crews.values()), pool.scheduler.state)
        # A sweep wants finished teams early, and a run a leaderboard that is fair at any moment.
        pool.scheduler.state.rotates = not self._sweep
        await _start_containers(admission.enough() if self._sweep else admission.everyone())
        return pool, admission

    async def _check_efforts(self, pool: ServerPool) -> None:
        """Only a server can render a template. One that pat did not start was asked in planning."""
        replicas = pool.replicas.values() if isinstance(pool, LocalPool) else ()
        if server := next((replica.server for replica in replicas), None):
            models = {
                run.spec.model.sampling.reasoning_effort: run.spec.model for run in self._runs
            }
            for model in models.values():
                if warning := await check_effort(server, model):
                    self._report(warning)

    async def _work(self, run: LiveRun, pool: ServerPool) -> None:
        await run.work(self._crews[run])
        await self._take_reading(pool, [run])
        if self._sweep:  # a lone run ends only once its servers have, so a resume can follow
            await run.end()

    def _report(self, incident: str) -> None:
        for run in self._live:
            run.writer.incident(incident)
        if not self._crews:
            say(incident)

    async def _watch_folders(self) -> None:
        while True:
            for run in self._live:
                if isinstance(trouble := run.health.trouble(), Gone):
                    run.failure = trouble
                    run.controller.halting.set()
                run.controller.holds.set("folder", trouble)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _watch_model(self) -> None:
        """Apart from the folders, since a look can take minutes."""
        while True:
            trouble = await asyncio.to_thread(model_trouble, self._runs[0].spec)
            for run in self._live:
                run.controller.holds.set("model", trouble)
            await asyncio.sleep(_LOOK_SECONDS)

    async def _take_readings(self, pool: ServerPool) -> None:
        for number in count():
            everyone = not self._sweep or number % _IDLE_READINGS == 0
            runs = [run for run, crew in self._crews.items() if everyone or crew.pool.active]
            await self._take_reading(pool, runs)
            await asyncio.sleep(_READING_SECONDS)

    async def _take_reading(self, pool: ServerPool, runs: Sequence[LiveRun]) -> None:
        machine = await asyncio.to_thread(hardware.sample)
        sample = replace(machine, serving=pool.sample(), at=CLOCK.now())
        for run in runs:
            with suppress(PatError):  # a failing disk also fails the agents' writes, which say so
                if not run.ended:
                    await run.writer.machine(sample, self._crews[run].pool.generating)


def _on_own_cores(serving: LocalServing | RemoteServing) -> LocalServing | RemoteServing:
    """A server with more threads than cores is many times slower, as its threads spin."""
    if isinstance(serving, RemoteServing):
        return serving
    most = max(1, hardware.cores() // len(serving.replicas))
    replicas = [
        plan.model_copy(update={"threads": plan.threads and min(plan.threads, most)})
        for plan in serving.replicas
    ]
    return serving.model_copy(update={"replicas": tuple(replicas)})


async def _start_containers(members: Sequence[AgentRunner]) -> None:
    """Before any turn, so that a fault shows at once. Later teams start theirs on first use."""
    with step(f"Starting {plural(len(members), 'container')}") as show:
        waiting = set(members)

        async def connect(member: AgentRunner) -> None:
            await member.shell.connect()
            waiting.remove(member)
            show(1 - len(waiting) / len(members))

        await together(map(connect, members))
