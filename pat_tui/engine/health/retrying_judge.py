"""Telling a submission's failure from the machinery's, which is waited out and never stored."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Verdict
from pat_tui.engine.health.auto_pause import AutoPause
from pat_tui.host.folders import remove_tree
from pat_tui.judge.judge import Judge
from pat_tui.judge.snapshot import Snapshot

Check = Callable[[], Awaitable[PatError | None]]

_TRIES = 2  # on a machine that seems fit, since the trouble may just have passed


class RetryingJudge:
    """`folder` finds trouble with the run's disk, and `machine` with that or with containers.

    `start` is the starting workspace. A verifier that has never worked ends the run after
    `most_errors`.
    """

    def __init__(
        self,
        judge: Judge,
        holds: AutoPause,
        folder: Check,
        machine: Check,
        start: Snapshot,
        most_errors: int,
    ) -> None:
        self._judge = judge
        self._holds = holds
        self._folder = folder
        self._machine = machine
        self._errors_left = most_errors
        self._has_worked = False
        self._start = start
        self._valid: list[Snapshot] = []  # the first and the last

    def remember(self, snapshot: Snapshot, verdict: Verdict) -> None:
        """One that was valid shows later whether the verifier still works."""
        self._has_worked |= verdict.status != "error" and not snapshot.fault
        if verdict.status == "valid":
            self._valid[1:] = [snapshot]

    async def snapshot(self, workspace: Path, target: Path) -> Snapshot:
        tries = 0
        while True:
            try:
                return await self._judge.snapshot(workspace, target)
            except PatError:
                await asyncio.to_thread(remove_tree, target)
                tries += not await self._holds.outlast("judge", self._machine)
                if tries == _TRIES:
                    raise

    async def verdict(self, snapshot: Snapshot, made: Path) -> Verdict:
        failures = 0
        while True:
            changes = self._holds.changes("folder")
            try:
                verdict = await self._judge.verdict(snapshot, made)
                doubtful = verdict.status == "error" and bool(self._valid)
            except PatError as failure:
                verdict, doubtful = Verdict.error(str(failure)), True
            # A full disk can make a good submission fail, or score low, even if it has room again.
            doubtful |= self._holds.changes("folder") != changes
            check = self._trouble if verdict.status == "error" else self._folder
            if trouble := await check():
                self._holds.set("judge", trouble)
                await self._holds.outlast("judge", check)
            elif not doubtful or (failures := failures + 1) == _TRIES:
                break
        self.remember(snapshot, verdict)
        self._errors_left -= verdict.status == "error" and not self._has_worked
        if self._errors_left < 0:
            raise PatError(
                f"the verifier has failed on every submission: {one_line(verdict.feedback, 600)}",
                "Mend it with the help of `pat task check`, and start a new run.",
            )
        return verdict

    async def _trouble(self) -> PatError | None:
        if (trouble := await self._machine()) or not self._valid:
            return trouble
        try:
            verdict = await self._judge.verdict(self._valid[-1])
            if verdict.status != "error":
                return None
            # An agent wrote that, and if it works only at times it must not pause everybody.
            for control in (self._start, *self._valid[:-1]):
                if (await self._judge.verdict(control)).status == "valid":
                    return None
        except PatError as failure:
            return failure
        return PatError(
            "the verifier now fails on a submission that was valid before: "
            + one_line(verdict.feedback, 600),
            "Check the machine's load and memory, and the task's data.",
        )
