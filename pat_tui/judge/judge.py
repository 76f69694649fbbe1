"""Snapshot in, verdict out, through fresh containers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.errors import PatError
from pat_tui.domain.shell import CommandResult, Resources
from pat_tui.domain.task import Task
from pat_tui.domain.units import MIB
from pat_tui.domain.verdict import Verdict, parse_verdict
from pat_tui.host.folders import remove_tree
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.judge.runner import Crashed, open_runner
from pat_tui.judge.snapshot import FileSelection, Snapshot, take_snapshot
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.sandbox import Sandbox, stage

_SUBMISSION = "/submission"
_STDERR = "/tmp/.stderr"
_SHOWN = 4000
_PAUSES = (1.0, 5.0)  # before trying again after a failure of the machinery


class Judge:
    def __init__(
        self, sandbox: Sandbox, task: Task, scratch: Path, allocator: ResourceAllocator
    ) -> None:
        self._sandbox = sandbox
        self._task = task
        self._scratch = scratch
        self._allocator = allocator

    async def snapshot(self, workspace: Path, target: Path) -> Snapshot:
        return await asyncio.to_thread(
            take_snapshot, workspace, FileSelection.of(self._task), target
        )

    async def verdict(self, snapshot: Snapshot, made: Path | None = None) -> Verdict:
        """If the task runs the submission first, the files as that left them go to `made`."""
        if snapshot.fault:
            return Verdict.invalid(snapshot.fault)
        for pause in _PAUSES:
            with suppress(PatError):
                return await self._attempt(snapshot, made)
            await asyncio.sleep(pause)
        try:
            return await self._attempt(snapshot, made)
        except Crashed:
            return Verdict.error("A container ended each time that the submission was judged.")

    async def _attempt(self, snapshot: Snapshot, made: Path | None) -> Verdict:
        async with (
            self._allocator.for_verdict(self._task.settings) as (theirs, ours),
            self._desk() as desk,
        ):
            if command := self._task.settings.submission.run:
                files = await asyncio.to_thread(stage, snapshot.folder, desk / "run")
                async with self._sandbox.shell(files, theirs) as shell:
                    timeout = self._task.settings.submission.timeout
                    result = _uncrashed(await shell.run(command, timeout, _SHOWN))
                if not result.ok:
                    return Verdict.invalid(f"`{command}` failed.\n{result}")
                made = made or desk / "made"
                await asyncio.to_thread(remove_tree, made)
                snapshot = await asyncio.to_thread(take_snapshot, files, FileSelection(["."]), made)
                if snapshot.fault:
                    return Verdict.invalid(f"After `{command}`: {snapshot.fault}")
            if not self._task.settings.verifier.runner:
                return await self._verify(snapshot, ours, desk)
            async with open_runner(self._sandbox, snapshot.folder, theirs, desk) as way:
                return await self._verify(snapshot, ours, desk, way)

    async def _verify(
        self, snapshot: Snapshot, resources: Resources, desk: Path, *mounts: Mount
    ) -> Verdict:
        settings = self._task.settings.verifier
        files = await asyncio.to_thread(stage, snapshot.folder, desk / "submission")
        own = await asyncio.to_thread(
            stage, self._task.verifier, desk / "verifier", follow_links=True
        )
        async with self._sandbox.verifier(
            own, resources, [Mount(files, _SUBMISSION), *mounts]
        ) as shell:
            # A warning printed on the way out must not be taken for the last line.
            command = f"exec 2>{_STDERR}\n{settings.command} {_SUBMISSION}"
            result = _uncrashed(await shell.run(command, settings.timeout, 2 * MIB))
            verdict = parse_verdict(result.output)
            if self._task.foreign and result.ending != "exited":  # submitted code runs in there
                return verdict if verdict.status == "valid" else Verdict.invalid(result.remark)
            refused = result.ending == "exited" and verdict.status == "invalid"
            if refused or (result.ok and verdict.status == "valid"):
                return verdict
            stderr = await shell.run(f"cat {_STDERR}", settings.timeout, _SHOWN)
        fault = verdict.feedback if result.ok else "The verifier failed."
        output = stderr.output if stderr.ok and stderr.output else result.output[-_SHOWN:]
        return Verdict.error(f"{fault}\n{replace(result, output=output)}")

    @asynccontextmanager
    async def _desk(self) -> AsyncIterator[Path]:
        desk = self._scratch / uuid4().hex
        try:
            desk.mkdir(mode=0o700)
            yield desk
        except OSError as error:
            raise PatError(
                f"cannot judge in {self._scratch}: {error.strerror}",
                "Check that its disk has room.",
            ) from error
        finally:
            await asyncio.shield(asyncio.to_thread(remove_tree, desk))


def _uncrashed(result: CommandResult) -> CommandResult:
    if result.ending == "crash":
        raise Crashed("a container ended")
    return result
