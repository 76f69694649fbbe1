"""Snapshot in, verdict out, through fresh containers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.shell import CommandResult
from pat_tui.domain.task import Task
from pat_tui.domain.units import MIB
from pat_tui.domain.verdict import Verdict, parse_verdict
from pat_tui.host import hardware
from pat_tui.host.folders import remove_tree
from pat_tui.judge.snapshot import Snapshot, take_snapshot
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.sandbox import Sandbox, stage

_SUBMISSION, _VERIFIER = "/submission", "/verifier"
_STDERR = "/tmp/.stderr"
_SHOWN = 4000


class Judge:
    def __init__(self, sandbox: Sandbox, task: Task, scratch: Path) -> None:
        self._sandbox = sandbox
        self._task = task
        self._scratch = scratch
        settings = task.settings
        self._run_resources = settings.submission.over(settings.agent_resources)
        self._verifier_resources = settings.verifier.over(settings.agent_resources)
        cpus = max(1, self._run_resources.cpus, self._verifier_resources.cpus)
        at_once = 1 if settings.verifier.exclusive else max(1, int(hardware.cores() / cpus))
        self._turn = asyncio.Semaphore(at_once)

    async def snapshot(self, workspace: Path, target: Path) -> Snapshot:
        paths = self._task.settings.submission.paths
        return await asyncio.to_thread(take_snapshot, workspace, paths, target)

    async def verdict(self, snapshot: Snapshot, made: Path | None = None) -> Verdict:
        """If the task runs the submission first, the files as that left them go to `made`."""
        if snapshot.fault:
            return Verdict.invalid(snapshot.fault)
        async with self._turn, self._desk() as desk:
            if command := self._task.settings.submission.run:
                files = await asyncio.to_thread(stage, snapshot.folder, desk / "run")
                result = await self._run(command, files)
                if not result.ok:
                    return Verdict.invalid(f"`{command}` failed.\n{_described(result)}")
                snapshot = await asyncio.to_thread(
                    take_snapshot, files, ["."], made or desk / "made"
                )
                if snapshot.fault:
                    return Verdict.invalid(f"After `{command}`: {snapshot.fault}")
            return await self._verify(snapshot, desk)

    async def _run(self, command: str, files: Path) -> CommandResult:
        async with self._sandbox.shell(files, self._run_resources) as shell:
            return await shell.run(command, self._task.settings.submission.timeout, _SHOWN)

    async def _verify(self, snapshot: Snapshot, desk: Path) -> Verdict:
        settings = self._task.settings.verifier
        files = await asyncio.to_thread(stage, snapshot.folder, desk / "submission")
        own = await asyncio.to_thread(
            stage, self._task.verifier, desk / "verifier", follow_links=True
        )
        async with self._sandbox.shell(
            own, self._verifier_resources, at=_VERIFIER, reads=[Mount(files, _SUBMISSION)]
        ) as shell:
            # A warning printed on the way out must not be taken for the last line.
            command = f"exec 2>{_STDERR}\n{settings.command} {_SUBMISSION}"
            result = await shell.run(command, settings.timeout, 2 * MIB)
            verdict = parse_verdict(result.output)
            refused = result.ending == "exited" and verdict.status == "invalid"
            if refused or (result.ok and verdict.status == "valid"):
                return verdict
            stderr = await shell.run(f"cat {_STDERR}", settings.timeout, _SHOWN)
        fault = verdict.feedback if result.ok else "The verifier failed."
        output = stderr.output if stderr.ok and stderr.output else result.output[-_SHOWN:]
        return Verdict.error(f"{fault}\n{_described(replace(result, output=output))}")

    @asynccontextmanager
    async def _desk(self) -> AsyncIterator[Path]:
        desk = self._scratch / uuid4().hex
        desk.mkdir(mode=0o700, parents=True)
        try:
            yield desk
        finally:
            await asyncio.shield(asyncio.to_thread(remove_tree, desk))


def _described(result: CommandResult) -> str:
    """The remark on a crash is for agents, whose container is replaced."""
    return "[Its container ended.]" if result.ending == "crash" else str(result)
