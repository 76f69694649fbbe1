"""One agent's record in the run, and the spending that it adds up to."""

from collections.abc import Sequence

from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.history import PastSubmission
from pat_tui.domain.experiment.status import MemberState
from pat_tui.domain.experiment.steering import Transfer
from pat_tui.domain.experiment.tool_result import Effect, ToolResult
from pat_tui.domain.inference.chat import Message, Reply, ToolCall
from pat_tui.judge.snapshot import Snapshot
from pat_tui.store.queries.accounts import Account
from pat_tui.store.writer import Writer


class AgentRecorder:
    def __init__(self, writer: Writer, account: Account) -> None:
        self.agent = account.agent
        self.team = account.team
        self.state = account.state
        self.closed = account.closed
        self.budget = account.granted - account.forfeited
        self.spent = account.spent
        self._writer = writer

    @property
    def left(self) -> Budget:
        return self.budget.less(self.spent)

    async def told(self, messages: Sequence[Message]) -> None:
        await self._writer.messages(self.agent, self.spent.turns, messages)

    async def compacted(self, first_kept: int, summary: str) -> None:
        await self._writer.compaction(self.agent, self.spent.turns, first_kept, summary)

    async def replied(self, reply: Reply, calls: Sequence[ToolCall]) -> None:
        self.spent += Spent(reply.usage.generated_tokens, 1, reply.seconds)
        await self._writer.turn(self.agent, self.team, self.spent.turns, reply, calls)

    async def returned(self, position: int, outcome: ToolResult) -> None:
        self.spent += Spent(seconds=outcome.seconds)
        await self._writer.result(self.agent, self.spent.turns, position, outcome)

    async def submitted(self, number: int, snapshot: Snapshot, *, automatic: bool) -> None:
        place = (self.agent, number, self.team, self.spent.turns)
        await self._writer.submission(
            PastSubmission(*place, automatic, snapshot.digest, snapshot.fault)
        )

    async def caused(self, effect: Effect) -> None:
        """For an effect that belongs to no call."""
        await self._writer.effect(self.agent, self.spent.turns, effect)

    async def became(self, state: MemberState, reason: str = "") -> None:
        if state != self.state:
            self.state = state
            await self._writer.state(self.agent, state, reason)

    async def moved(self, team: str, note: Message, command: str) -> None:
        self.team = team
        await self._writer.moved(self.agent, team, self.spent.turns, note, command)

    async def close(self, state: MemberState, to: Sequence[Transfer], command: str) -> None:
        left = self.left
        self.state, self.closed, self.budget = state, True, self.budget - left
        await self._writer.closed(self.agent, state, left, to, command)
