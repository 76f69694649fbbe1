"""Driving a run or a sweep from the start, or from where it ended, until it ends."""

import asyncio
import resource
import signal
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.sweep import SweepPlan
from pat_tui.domain.settings import Settings
from pat_tui.engine.run.live_run import LiveRun, open_run
from pat_tui.engine.run.run_group import RunGroup
from pat_tui.engine.spend.spend_limit import open_limiter
from pat_tui.engine.task_resources import claim_all
from pat_tui.host.folders import private_folder
from pat_tui.store.folder import Folder, RunFolder
from pat_tui.store.reader import Reader
from pat_tui.store.sweeps import SweepFolder, run_or_sweep


class Job(Settings):
    """When `resuming`, the plan is the stored one as fitted to today's machine, and is not kept."""

    folder: Path
    plan: RunSpec | SweepPlan
    resuming: bool = False
    cap: float | None = None


async def drive(job: Job, ready: Callable[[], None]) -> None:
    """Calls `ready` once turns begin. A failure is stored, and then raised."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))  # each agent holds two sockets
    async with AsyncExitStack() as stack:
        stages = await _open_stages(job, stack)
        runs = [run for stage in stages for run in stage]
        _halt_in_time(runs, stack)
        claim_all([run.spec for run in runs])
        open_limiter(run_or_sweep(job.folder), job.cap, runs)
        sockets = await stack.enter_async_context(private_folder())
        for number, run in enumerate(runs):
            await run.take_commands(sockets / f"control-{number}.sock")
        await _perform(stages, job, ready)
    if failure := next((run.failure for run in runs if run.failure), None):
        raise failure


async def _open_stages(job: Job, stack: AsyncExitStack) -> list[list[LiveRun]]:
    if isinstance(job.plan, RunSpec):
        return [[await stack.enter_async_context(open_run(RunFolder(job.folder), job.plan))]]
    sweep = SweepFolder(job.folder)
    stack.enter_context(sweep.locked())
    sweep.started.parent.mkdir(exist_ok=True)  # it may have been copied without its logs
    for run in sweep.runs():
        with run.locked():  # a cell may have been resumed on its own
            pass
    if not job.resuming:
        sweep.write_plan(job.plan)
    stages: dict[str, list[LiveRun]] = defaultdict(list)
    for cell in job.plan.own_cells:
        if has_work(run := sweep.run(cell), cell.spec):
            stages[cell.stage].append(await stack.enter_async_context(open_run(run, cell.spec)))
    return list(stages.values())


def has_work(run: RunFolder, spec: RunSpec) -> bool:
    if not run.database.exists():
        return bool(spec.members)
    with Reader(run) as reader:
        return len(reader.spec.members) < len(spec.members) or reader.status().has_work


def _halt_in_time(runs: Sequence[LiveRun], stack: AsyncExitStack) -> None:
    """At a signal, or at the end of the wall time."""

    def halt() -> None:
        for run in runs:
            run.controller.halting.set()

    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, halt)
    if runs and (seconds := runs[0].spec.wall_time):
        stack.callback(loop.call_later(seconds, halt).cancel)


async def _perform(stages: list[list[LiveRun]], job: Job, ready: Callable[[], None]) -> None:
    """Once turns have begun nobody may be watching, so one stage's failure spares the rest."""
    home, sweep, begun = Folder(job.folder), isinstance(job.plan, SweepPlan), False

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
