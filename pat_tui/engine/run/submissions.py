"""One agent's dealings with the judge."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pat_tui.domain.experiment.history import PastSubmission
from pat_tui.domain.task import Task
from pat_tui.domain.verdict import Submission
from pat_tui.engine.health.retrying_judge import RetryingJudge
from pat_tui.engine.run.recorder import AgentRecorder
from pat_tui.host.folders import remove_tree
from pat_tui.judge.snapshot import Snapshot
from pat_tui.store.folder import RunFolder


class Submissions:
    """`untouched` is the digest of the starting workspace."""

    def __init__(
        self,
        judge: RetryingJudge,
        task: Task,
        run: RunFolder,
        recorder: AgentRecorder,
        untouched: str,
        past: Sequence[PastSubmission],
    ) -> None:
        self.best: Submission | None = None
        self._judge = judge
        self._run = run
        self._recorder = recorder
        self._direction = task.settings.score.direction
        self._at_deadline = task.settings.verifier.when == "deadline"
        self._timed = task.settings.verifier.exclusive
        self._count = len(past)
        self._last = past[-1].digest if past else untouched
        self._judged: dict[str, tuple[str, Submission]] = {}
        self._pending: Snapshot | None = None
        for entry in past:
            if entry.verdict:
                self._note(entry.digest, entry.team, Submission(entry.number, entry.verdict))
                folder = run.submission(recorder.agent, entry.number)
                judge.remember(Snapshot(folder, entry.digest, entry.fault), entry.verdict)
        if past and past[-1].verdict is None:
            folder = run.submission(recorder.agent, self._count)
            self._pending = Snapshot(folder, self._last, past[-1].fault)

    async def submit(self) -> Submission:
        """The caller stores the verdict, with the call's result."""
        snapshot = await self._snapshot()
        team, earlier = self._judged.get(snapshot.digest, (None, None))
        if self._at_deadline and self._count and snapshot.digest == self._last:
            await _discard(snapshot.folder)
            return Submission(self._count, None, unchanged=True)
        if earlier and team == self._recorder.team:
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
        if snapshot.digest == self._last or snapshot.digest in self._judged:
            await _discard(snapshot.folder)
        else:
            await self._record(snapshot, automatic=True)

    async def judge_last(self) -> None:
        if self._pending:
            await self._recorder.caused(await self._verdict(self._pending))

    @property
    def _best_score(self) -> float | None:
        return self.best.score if self.best else None

    async def _snapshot(self) -> Snapshot:
        agent = self._recorder.agent
        folder = self._run.submission(agent, self._count + 1)
        await _discard(folder)  # a crash can leave one that was never stored
        return await self._judge.snapshot(self._run.workspace(agent), folder)

    async def _record(self, snapshot: Snapshot, *, automatic: bool) -> None:
        self._count += 1
        self._last, self._pending = snapshot.digest, snapshot
        await self._recorder.submitted(self._count, snapshot, automatic=automatic)

    async def _verdict(self, snapshot: Snapshot) -> Submission:
        _, earlier = self._judged.get(snapshot.digest, (None, None))
        if earlier:  # judged for the team that the agent has left
            verdict = earlier.verdict
        else:
            output = self._run.output(self._recorder.agent, self._count)
            verdict = await self._judge.verdict(snapshot, output)
            if self._timed and self._direction.beats(verdict.score, self._best_score):
                # Of many noisy measurements, the luckiest would otherwise stand.
                again = await self._judge.verdict(snapshot, output)
                verdict = max(verdict, again, key=lambda one: self._direction.rank(one.score))
        submission = Submission(self._count, verdict)
        self._pending = None
        self._note(snapshot.digest, self._recorder.team, submission)
        return submission

    def _note(self, digest: str, team: str, submission: Submission) -> None:
        if self._at_deadline or not submission.verdict or submission.verdict.status == "error":
            return
        self._judged[digest] = team, submission
        if self._direction.beats(submission.score, self._best_score):
            self.best = submission


async def _discard(folder: Path) -> None:
    if folder.exists():
        await asyncio.to_thread(remove_tree, folder)
