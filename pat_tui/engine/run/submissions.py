"""Takes one agent's submissions, stores them, and has them judged."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pat_tui.agent.protocols import LiveAgent
from pat_tui.domain.experiment.history import PastSubmission
from pat_tui.domain.task import Task
from pat_tui.domain.verdict import Submission
from pat_tui.engine.health.retrying_judge import RetryingJudge
from pat_tui.host.folders import remove_tree
from pat_tui.judge.snapshot import Snapshot
from pat_tui.store.folder import RunFolder
from pat_tui.store.writer import Writer


class Submissions:
    def __init__(
        self,
        agent: LiveAgent,
        judge: RetryingJudge,
        task: Task,
        folder: RunFolder,
        writer: Writer,
        past: Sequence[PastSubmission],
    ) -> None:
        self.best: Submission | None = None
        self._agent = agent
        self._judge = judge
        self._folder = folder
        self._writer = writer
        self._direction = task.settings.score.direction
        self._at_deadline = task.settings.verifier.when == "deadline"
        self._timed = task.settings.verifier.exclusive
        self._count = len(past)
        self._last_digest = past[-1].digest if past else judge.untouched.digest
        self._judged: dict[str, tuple[str, Submission]] = {}  # by digest, with the team
        self._pending: Snapshot | None = None  # stored, but not yet judged
        for entry in past:
            files = folder.submission(agent.id, entry.number)
            snapshot = Snapshot(files, entry.digest, entry.fault)
            self._pending = None if entry.verdict else snapshot
            if entry.verdict:
                self._remember(entry.digest, entry.team, Submission(entry.number, entry.verdict))
                judge.remember(snapshot, entry.verdict)

    async def submit(self) -> Submission:
        """Submits the workspace. The caller stores the verdict, with the call's result."""
        snapshot = await self._snapshot()
        team, earlier = self._judged.get(snapshot.digest, (None, None))
        if self._at_deadline and self._count and snapshot.digest == self._last_digest:
            await _discard(snapshot.folder)
            return Submission(self._count, None, unchanged=True)
        if earlier and team == self._agent.team:
            await _discard(snapshot.folder)
            return replace(earlier, unchanged=True)
        await self._record(snapshot, automatic=False)
        return Submission(self._count, None) if self._at_deadline else await self._verdict(snapshot)

    async def catch_up(self) -> None:
        """Judges a submission that was waiting when the last engine ended."""
        if not self._at_deadline:
            await self.judge_last()

    async def submit_if_changed(self) -> None:
        snapshot = await self._snapshot()
        if snapshot.digest == self._last_digest or snapshot.digest in self._judged:
            await _discard(snapshot.folder)
        else:
            await self._record(snapshot, automatic=True)

    async def judge_last(self) -> None:
        if self._pending:
            submission = await self._verdict(self._pending)
            await self._writer.effect(self._agent.id, self._agent.spent.turns, submission)

    def _is_best(self, score: float | None) -> bool:
        return self._direction.beats(score, self.best.score if self.best else None)

    async def _snapshot(self) -> Snapshot:
        folder = self._folder.submission(self._agent.id, self._count + 1)
        await _discard(folder)  # a crash can leave one that was never stored
        return await self._judge.snapshot(self._folder.workspace(self._agent.id), folder)

    async def _record(self, snapshot: Snapshot, *, automatic: bool) -> None:
        self._count += 1
        self._last_digest, self._pending = snapshot.digest, snapshot
        place = (self._agent.id, self._count, self._agent.team, self._agent.spent.turns)
        entry = PastSubmission(*place, automatic, snapshot.digest, snapshot.fault)
        await self._writer.submission(entry)

    async def _verdict(self, snapshot: Snapshot) -> Submission:
        _, earlier = self._judged.get(snapshot.digest, (None, None))
        if earlier:  # judged for the team that the agent has left
            verdict = earlier.verdict
        else:
            output = self._folder.output(self._agent.id, self._count)
            verdict = await self._judge.verdict(snapshot, output)
            if self._timed and self._is_best(verdict.score):
                # The worse of two counts, or the luckiest of many noisy timings would win.
                again = await self._judge.verdict(snapshot, output)
                verdict = max(verdict, again, key=lambda one: self._direction.rank(one.score))
        submission = Submission(self._count, verdict)
        self._pending = None
        self._remember(snapshot.digest, self._agent.team, submission)
        return submission

    def _remember(self, digest: str, team: str, submission: Submission) -> None:
        if self._at_deadline or not submission.verdict or submission.verdict.status == "error":
            return
        self._judged[digest] = team, submission
        if self._is_best(submission.score):
            self.best = submission


async def _discard(folder: Path) -> None:
    if folder.exists():
        await asyncio.to_thread(remove_tree, folder)
