"""Judging folders, with no run and no engine."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.machine import Gpu
from pat_tui.domain.shell import CommandResult
from pat_tui.domain.task import Task
from pat_tui.domain.verdict import Verdict
from pat_tui.host.folders import cache_folder, private_folder
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.judge.judge import Judge
from pat_tui.sandbox.environment import Environment, prepare
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.podman import open_podman
from pat_tui.sandbox.sandbox import Sandbox, copy_for_container

_SOLVE_SECONDS = 1800.0


async def verify(task: Task, folder: Path, gpus: Sequence[Gpu] = ()) -> Verdict:
    async with open_judge(task, gpus) as judge:
        return await judge(folder)


@dataclass(frozen=True)
class StandaloneJudge:
    task: Task
    sandbox: Sandbox
    allocator: ResourceAllocator
    scratch: Path

    async def __call__(self, folder: Path) -> Verdict:
        """Judges a folder as if an agent had submitted it."""
        judge = Judge(self.sandbox, self.task, self.scratch, self.allocator)
        return await judge.verdict(await judge.snapshot(folder, self.scratch / uuid4().hex))

    async def solve(self, solution: Path) -> tuple[Verdict, CommandResult]:
        """Runs solve.sh, from the folder `solution`, as an agent would, and judges its work."""
        workspace = copy_for_container(self.sandbox.workspace, self.scratch / uuid4().hex)
        mount = Mount(copy_for_container(solution, self.scratch / uuid4().hex), "/solution")
        resources = self.task.settings.agent_resources
        async with self.sandbox.shell(workspace, resources, mounts=[mount]) as shell:
            result = await shell.run("bash /solution/solve.sh", _SOLVE_SECONDS, 1000)
        return await self(workspace), result


@asynccontextmanager
async def open_judge(
    task: Task, gpus: Sequence[Gpu] = (), environment: Environment | None = None
) -> AsyncIterator[StandaloneJudge]:
    async with (
        private_folder() as sockets,
        private_folder(cache_folder("scratch")) as scratch,
        open_podman(sockets, sockets / "podman.log") as podman,
    ):
        sandbox = Sandbox(podman, environment or prepare(task), scratch)
        allocator = ResourceAllocator([task.settings.without_agents], gpus)
        yield StandaloneJudge(task, sandbox, allocator, scratch)
