"""What an agent and its model have said, kept in step with the run's record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from pat_tui.agent.context import Context, Turn
from pat_tui.agent.harnesses.harness import AgentDeps
from pat_tui.agent.tool_formats import ToolFormat
from pat_tui.domain import limits
from pat_tui.domain.errors import AgentLost
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.history import SavedContext
from pat_tui.domain.experiment.teams import later_seed
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, ToolCall, Usage
from pat_tui.domain.text import one_line

# A reply's calls in order, with those that run at the same time together.
Batches = Callable[[Sequence[ToolCall]], Sequence[Sequence[ToolCall]]]

_OVERFLOWS_PER_TURN = 8


class Conversation:
    """`room` is the most tokens of prompt that leave space for a whole reply."""

    def __init__(self, deps: AgentDeps, tool_format: ToolFormat) -> None:
        self.room = deps.spec.context - deps.spec.reply_tokens
        self.opening: Sequence[Message] = ()
        self._deps = deps
        self._recorder = deps.recorder
        self._prompts = deps.prompts
        self._tool_format = tool_format
        self._context = Context(self.room, ())
        self._turns = 0
        self._overflows = 0
        self._owed: Message | None = None  # said only if there is another turn

    @property
    def full(self) -> bool:
        return self._context.full

    @property
    def bare(self) -> bool:
        return self._context.bare

    async def recall(self, memory: SavedContext, batches: Batches) -> None:
        """Takes up where `memory` ends. A call that was cut off is reported, never repeated."""
        recalled = [_gist(past.turn, past.call, past.result or "") for past in memory.recalled]
        self.opening, self._turns = memory.opening, memory.count
        self._context = Context(self.room, memory.opening, memory.preface, recalled)
        for turn in memory.turns:
            calls, results, begun = [past.call for past in turn.calls], list[str](), True
            for batch in batches(calls):
                pasts = turn.calls[len(results) : len(results) + len(batch)]
                for past in pasts:
                    if (result := past.result) is None:
                        result = self._prompts.note("interrupted", begun=begun).content
                        await self._recorder.returned(len(results), ToolResult(result))
                    results.append(result)
                begun = pasts[-1].result is not None
            reply = replace(turn.reply, usage=Usage()) if memory.just_compacted else turn.reply
            self._remember(turn.number, reply, calls, results)
            for note in turn.notes:
                self.hear(note)

    async def open(self, opening: Sequence[Message]) -> None:
        """Before the first turn. Notes that were heard earlier come after the opening."""
        await self._recorder.told(opening)
        self.opening = opening
        self._context = Context(self.room, opening, self._context.messages)

    def hear(self, note: Message) -> None:
        """Takes in a note that is already stored."""
        self._context.add_note(note)
        self._owed = None

    async def tell(self, note: Message) -> None:
        await self._recorder.told([note])
        self.hear(note)

    async def prompt(self) -> None:
        """Says what the last reply called for, such as to continue."""
        if self._owed:
            await self.tell(self._owed)

    async def ask(self, left: Budget, offer: Callable[[ChatRequest], ChatRequest]) -> Reply:
        deps = self._deps
        most = min(deps.spec.reply_tokens, left.tokens or deps.spec.reply_tokens)
        request = ChatRequest(self._context.messages, most, later_seed(deps.seed, self._turns))
        return await deps.model(offer(request))

    async def store(self, reply: Reply, *, act: bool = True) -> list[ToolCall]:
        """Returns the calls that are now to be run."""
        self._turns += 1
        self._overflows = 0
        # The last call of a cut-off reply can look whole with half of its text missing.
        calls = self._tool_format.calls(reply, self._turns) if act and not reply.cut_off else []
        await self._recorder.replied(reply, calls)
        return calls

    def end_turn(self, reply: Reply, calls: Sequence[ToolCall], results: Sequence[str]) -> None:
        self._remember(self._turns, reply, calls, results)

    async def overflowed(self) -> None:
        if self.bare or self._overflows == _OVERFLOWS_PER_TURN:
            raise AgentLost(
                "the task's instruction does not fit in the model's context",
                "Raise --context, or shorten the instruction. With --server, give its real size.",
            )
        self._overflows += 1
        await self.compact()

    async def compact(self) -> None:
        first_kept, summary = self._context.compact(
            partial(self._prompts.summary, self._deps.toolbox.judge.best)
        )
        await self._recorder.compacted(first_kept or self._turns + 1, summary)

    async def start_over(self, summary: str) -> None:
        """Puts the summary in the place of every turn."""
        await self._recorder.compacted(self._turns + 1, summary)
        self._context = Context(self.room, self.opening, [Message("user", summary)])
        self._owed = None

    def _remember(
        self, number: int, reply: Reply, calls: Sequence[ToolCall], results: Sequence[str]
    ) -> None:
        pairs = list(zip(calls, results, strict=True))
        messages = [self._tool_format.result(call, result) for call, result in pairs]
        messages.insert(0, self._tool_format.remembered(reply, calls))
        gist = [_gist(number, call, result) for call, result in pairs]
        self._context.add(Turn(number, messages, gist), reply.usage)
        if reply.cut_off:
            self._owed = self._prompts.note("cut-off")
        elif len(reply.message.calls) > limits.CALLS_PER_TURN:
            self._owed = self._prompts.note("many-calls")
        else:
            self._owed = None if calls else self._prompts.note("continue")


def _gist(turn: int, call: ToolCall, result: str) -> str:
    made = one_line(f"{call.name} {call.arguments[:400]}", 160)
    return f"Turn {turn}: {made} -> {one_line(result[:400], 160)}"
