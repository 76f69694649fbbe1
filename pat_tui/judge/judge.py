"""Turning a snapshot of submitted files into a verdict, in fresh containers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.errors import PatError
from pat_tui.domain.shell import CommandResult, Resources
from pat_tui.domain.task import OWN_PYTHON, Task
from pat_tui.domain.units import MIB
from pat_tui.domain.verdict import Verdict, parse_verdict
from pat_tui.host.folders import remove_tree
from pat_tui.judge.allocator import ResourceAllocator
from pat_tui.judge.snapshot import FileSelection, Snapshot, take_snapshot
from pat_tui.sandbox.image import RUNNER, Mount
from pat_tui.sandbox.sandbox import Sandbox, copy_for_container

_SUBMISSION = "/submission"
_RUNNER_FOLDER = "/runner"  # shared by the verifier and the runner, for their socket
_STDERR = "/tmp/.stderr"
_SHOWN = 4000
_RETRY_DELAYS = (1.0, 5.0)  # after a failure of the machine
_NO_TIMEOUT = 10**9  # for the runner, which the verifier's own timeout ends
_RUNNER_EXIT_SECONDS = 5.0


class _ContainerCrashed(PatError):
    """Nothing inside a container can end it, so this says nothing about the submission."""


class Judge:
    def __init__(
        self, sandbox: Sandbox, task: Task, scratch: Path, allocator: ResourceAllocator
    ) -> None:
        self._sandbox = sandbox
        self._task = task
        self._scratch = scratch
        self._allocator = allocator

    async def snapshot(self, workspace: Path, target: Path) -> Snapshot:
        selection = FileSelection.of(self._task)
        return await asyncio.to_thread(take_snapshot, workspace, selection, target)

    async def verdict(self, snapshot: Snapshot, output: Path | None = None) -> Verdict:
        """If the task has a `run` command, the files that it leaves are kept in `output`."""
        if snapshot.fault:
            return Verdict.invalid(snapshot.fault)
        for delay in _RETRY_DELAYS:
            with suppress(PatError):
                return await self._attempt(snapshot, output)
            await asyncio.sleep(delay)
        try:
            return await self._attempt(snapshot, output)
        except _ContainerCrashed:
            return Verdict.error("A container ended each time that the submission was judged.")

    async def _attempt(self, snapshot: Snapshot, output: Path | None) -> Verdict:
        settings = self._task.settings
        async with (
            self._allocator.for_verdict(settings) as (for_submission, for_verifier),
            self._work_folder() as work,
        ):
            if command := settings.submission.run:
                files = await asyncio.to_thread(copy_for_container, snapshot.folder, work / "run")
                async with self._sandbox.shell(files, for_submission) as shell:
                    result = _checked(await shell.run(command, settings.submission.timeout, _SHOWN))
                if not result.ok:
                    return Verdict.invalid(f"`{command}` failed.\n{result}")
                kept = output or work / "output"
                await asyncio.to_thread(remove_tree, kept)
                snapshot = await asyncio.to_thread(take_snapshot, files, FileSelection(["."]), kept)
                if snapshot.fault:
                    return Verdict.invalid(f"After `{command}`: {snapshot.fault}")
            if not settings.verifier.runner:
                return await self._verify(snapshot, for_verifier, work)
            async with self._runner(snapshot, for_submission, work) as shared:
                return await self._verify(snapshot, for_verifier, work, shared)

    async def _verify(
        self, snapshot: Snapshot, resources: Resources, work: Path, *mounts: Mount
    ) -> Verdict:
        settings, own = self._task.settings.verifier, work / "verifier"
        files = await asyncio.to_thread(copy_for_container, snapshot.folder, work / "submission")
        await asyncio.to_thread(copy_for_container, self._task.verifier, own, follow_links=True)
        shell = self._sandbox.verifier(own, resources, [Mount(files, _SUBMISSION), *mounts])
        async with shell:
            # A warning printed on the way out must not be taken for the last line.
            command = f"exec 2>{_STDERR}\n{settings.command} {_SUBMISSION}"
            result = _checked(await shell.run(command, settings.timeout, 2 * MIB))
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
    async def _runner(
        self, snapshot: Snapshot, resources: Resources, work: Path
    ) -> AsyncIterator[Mount]:
        """Runs pat_runner in a container with the submission, and yields the verifier's mount."""
        files = await asyncio.to_thread(copy_for_container, snapshot.folder, work / "runner")
        shared = copy_for_container(None, work / "shared")
        shell = self._sandbox.shell(files, resources, mounts=[Mount(shared, _RUNNER_FOLDER)])
        await shell.connect()
        serving = asyncio.create_task(shell.run(f"{OWN_PYTHON} {RUNNER}", _NO_TIMEOUT))
        try:
            yield Mount(shared, _RUNNER_FOLDER, writable=True)
            with suppress(FileExistsError):
                (shared / "done").mkdir()  # ends a runner that the verifier never connected to
            await asyncio.wait([serving], timeout=_RUNNER_EXIT_SECONDS)
            if serving.done():
                _checked(serving.result())
                await shell.end()  # so that nothing of it runs beside the next measurement
        finally:
            serving.cancel()
            await asyncio.gather(serving, return_exceptions=True)
            shell.abandon()

    @asynccontextmanager
    async def _work_folder(self) -> AsyncIterator[Path]:
        folder = self._scratch / uuid4().hex
        try:
            folder.mkdir(mode=0o700)
            yield folder
        except OSError as error:
            cause = f"cannot judge in {self._scratch}: {error.strerror}"
            raise PatError(cause, "Check that its disk has room.") from error
        finally:
            await asyncio.shield(asyncio.to_thread(remove_tree, folder))


def _checked(result: CommandResult) -> CommandResult:
    if result.ending == "crash":
        raise _ContainerCrashed("a container ended")
    return result
