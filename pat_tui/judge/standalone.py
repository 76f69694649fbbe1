"""Judging folders, with no run and no engine."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.machine import Gpu
from pat_tui.domain.task import Task
from pat_tui.domain.verdict import Verdict
from pat_tui.host.folders import cache_folder, private_folder
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.judge.judge import Judge
from pat_tui.sandbox.environment import Environment, prepare
from pat_tui.sandbox.podman import open_podman
from pat_tui.sandbox.sandbox import Sandbox


async def verify(task: Task, folder: Path, gpus: Sequence[Gpu] = ()) -> Verdict:
    async with open_judge(task, gpus) as judge:
        return await judge(folder)


@asynccontextmanager
async def open_judge(
    task: Task, gpus: Sequence[Gpu] = (), environment: Environment | None = None
) -> AsyncIterator[Callable[[Path], Awaitable[Verdict]]]:
    """Yields a function that judges a folder as if an agent had submitted it."""
    async with (
        private_folder() as sockets,
        private_folder(cache_folder("scratch")) as scratch,
        open_podman(sockets, sockets / "podman.log") as podman,
    ):
        sandbox = Sandbox(podman, environment or prepare(task), scratch)
        allocator = ResourceAllocator([task.settings.without_agents], gpus)
        judge = Judge(sandbox, task, scratch, allocator)

        async def verdict(folder: Path) -> Verdict:
            return await judge.verdict(await judge.snapshot(folder, scratch / uuid4().hex))

        yield verdict
