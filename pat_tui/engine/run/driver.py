"""Driving a run or a sweep from the start, or from where it ended, until it ends."""

import asyncio
import resource
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.plan import Plan
from pat_tui.domain.settings import Settings
from pat_tui.engine.run.live_run import LiveRun, open_run
from pat_tui.engine.run.run_group import RunGroup
from pat_tui.engine.spend.spend_limit import open_limiter
from pat_tui.engine.task_resources import claim_all
from pat_tui.host.folders import private_folder
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import Folder


class Job(Settings):
    """When `resuming`, the plan is the stored one as fitted to today's machine, and is not kept."""

    folder: Path
    plan: Plan
    resuming: bool = False
    cap: float | None = None


async def run_job(
    job: Job, on_start: Callable[[], None] = lambda: None, stop: asyncio.Event | None = None
) -> None:
    """Runs until the work is done, the wall time is spent or `stop` is set.

    It calls `on_start` once turns begin. A failure is stored, and then raised.
    """
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # each agent holds two sockets
    async with AsyncExitStack() as stack:
        stages = await _open_stages(job, stack)
        runs = [run for stage in stages for run in stage]
        stack.callback(asyncio.create_task(_halt_when_due(runs, stop or asyncio.Event())).cancel)
        claim_all([run.spec for run in runs])
        open_limiter(ExperimentFolder(job.folder), job.cap, runs)
        sockets = await stack.enter_async_context(private_folder())
        for number, run in enumerate(runs):
            await run.take_commands(sockets / f"control-{number}.sock")
        await _perform(stages, job, on_start)
    if failure := next((run.failure for run in runs if run.failure), None):
        raise failure


async def _open_stages(job: Job, stack: AsyncExitStack) -> list[list[LiveRun]]:
    folder = ExperimentFolder(job.folder)
    if job.plan.is_sweep:  # a lone run's folder is its cell's, which open_run locks
        stack.enter_context(folder.locked())
        folder.started.parent.mkdir(exist_ok=True)  # it may have been copied without its logs
        for run in folder.runs():
            with run.locked():  # a cell may have been resumed on its own
                pass
        if not job.resuming:
            folder.write_plan(job.plan)
    stages: dict[str, list[LiveRun]] = defaultdict(list)
    for cell in filter(folder.has_work, job.plan.own_cells):
        opening = open_run(folder.run(cell), cell.spec)
        stages[cell.stage].append(await stack.enter_async_context(opening))
    return list(stages.values())


async def _halt_when_due(runs: Sequence[LiveRun], stop: asyncio.Event) -> None:
    """When `stop` is set, or at the end of the wall time."""
    with suppress(TimeoutError):
        await asyncio.wait_for(stop.wait(), runs[0].spec.wall_time or None if runs else None)
    for run in runs:
        run.controller.halting.set()


async def _perform(stages: list[list[LiveRun]], job: Job, ready: Callable[[], None]) -> None:
    """Once turns have begun nobody may be watching, so one stage's failure spares the rest."""
    home, sweep, begun = Folder(job.folder), job.plan.is_sweep, False

    def begin() -> None:
        nonlocal begun
        if not begun:
            begun = True
            home.started.touch()
            ready()

    for number, runs in enumerate(stages):
        for run in (run for run in runs if not (run.ended or run.folder.database.exists())):
            run.failure = PatError(
                f"{run.folder.path} is gone", "If it was moved, resume it there."
            )
            await run.end()
        later = [run for stage in stages[number + 1 :] for run in stage]
        async with _ending_if_halted(later):
            try:
                if left := [run for run in runs if not run.ended]:
                    await RunGroup(left, home, sweep=sweep).perform(begin)
            except PatError as failure:
                if not begun:
                    raise
                for run in runs:
                    run.failure = run.failure if run.ended else failure
        for run in runs if later else ():
            await run.end()


@asynccontextmanager
async def _ending_if_halted(runs: Sequence[LiveRun]) -> AsyncIterator[None]:
    """A cell that is stopped before its stage comes must not look live until then."""

    async def watch(run: LiveRun) -> None:
        await run.controller.halting.wait()
        await run.end()

    watchers = {run: asyncio.create_task(watch(run)) for run in runs}
    try:
        yield
    finally:
        for run, watcher in watchers.items():
            if not run.controller.halting.is_set():
                watcher.cancel()
        await asyncio.gather(*watchers.values(), return_exceptions=True)
