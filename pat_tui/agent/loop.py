"""The native agent: ask the model, store its reply, run its calls."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pat_tui.agent.calls import tool_spec
from pat_tui.agent.context import Context, Turn
from pat_tui.agent.dialects import Dialect, NativeCalls, SchemaActions
from pat_tui.agent.prompting import Prompts
from pat_tui.agent.toolbox import Toolbox
from pat_tui.agent.world import Journal, Model
from pat_tui.domain import limits
from pat_tui.domain.budget import Budget, Spent
from pat_tui.domain.chat import ChatRequest, ContextOverflow, Message, Reply, ToolCall, Usage
from pat_tui.domain.effects import Outcome
from pat_tui.domain.errors import AgentLost
from pat_tui.domain.history import Memory
from pat_tui.domain.spec import ModelSpec
from pat_tui.domain.teams import later_seed
from pat_tui.domain.text import one_line

_COMPACTIONS_PER_TURN = 8


class Agent:
    def __init__(
        self,
        model: Model,
        toolbox: Toolbox,
        journal: Journal,
        prompts: Prompts,
        spec: ModelSpec,
        seed: int,
    ) -> None:
        self._model = model
        self._toolbox = toolbox
        self._journal = journal
        self._prompts = prompts
        self._reply_tokens = spec.reply_tokens
        self._room = spec.context - spec.reply_tokens
        self._seed = seed
        tools = [tool_spec(tool, prompts.description(tool.name)) for tool in toolbox.tools]
        self._dialect: Dialect = (NativeCalls if prompts.native_tools else SchemaActions)(tools)
        self._context = Context(self._room, prompts.opening)
        self._turns = 0
        self._owed: Message | None = None  # said only if there is another turn

    async def begin(self, memory: Memory) -> None:
        """Takes up where `memory` ends. A call that was cut off is reported, never repeated."""
        opening = memory.opening or self._prompts.opening
        if not memory.opening:
            await self._journal.told(opening)
        recalled = [_gist(past.turn, past.call, past.result or "") for past in memory.recalled]
        self._context = Context(self._room, opening, memory.preface, recalled)
        self._turns = memory.count
        for turn in memory.turns:
            results: list[str] = []
            for position, past in enumerate(turn.calls):
                begun = position == 0 or turn.calls[position - 1].result is not None
                if (result := past.result) is None:
                    result = self._prompts.note("interrupted", begun=begun).content
                    await self._journal.returned(position, Outcome(result))
                results.append(result)
            reply = replace(turn.reply, usage=Usage()) if memory.just_compacted else turn.reply
            self._remember(turn.number, reply, [past.call for past in turn.calls], results)
            for note in turn.notes:
                self.hear(note)

    def hear(self, note: Message) -> None:
        """Takes in a note that is already stored."""
        self._context.add_note(note)
        self._owed = None

    async def take_turn(self, left: Budget) -> None:
        if note := self._owed:
            await self._journal.told([note])
            self.hear(note)
        reply = await self._ask(left)
        self._turns += 1
        # The last call of a cut-off reply can look whole with half of its text missing.
        calls = [] if reply.cut_off else self._dialect.calls(reply, self._turns)
        await self._journal.replied(reply, calls)
        spent, results = Spent(seconds=reply.seconds), []
        for position, call in enumerate(calls):
            outcome = await self._toolbox.use(call, left.less(spent).seconds)
            await self._journal.returned(position, outcome)
            spent += Spent(seconds=outcome.seconds)
            results.append(outcome.text)
        self._remember(self._turns, reply, calls, results)

    def _remember(
        self, number: int, reply: Reply, calls: Sequence[ToolCall], results: Sequence[str]
    ) -> None:
        pairs = list(zip(calls, results, strict=True))
        messages = [self._dialect.result(call, result) for call, result in pairs]
        messages.insert(0, self._dialect.remembered(reply, calls))
        gist = [_gist(number, call, result) for call, result in pairs]
        self._context.add(Turn(number, messages, gist), reply.usage)
        if reply.cut_off:
            self._owed = self._prompts.note("cut-off")
        elif len(reply.message.calls) > limits.CALLS_PER_TURN:
            self._owed = self._prompts.note("many-calls")
        else:
            self._owed = None if calls else self._prompts.note("continue")

    async def _ask(self, left: Budget) -> Reply:
        if self._context.full:
            await self._compact()
        most = min(self._reply_tokens, left.tokens or self._reply_tokens)
        for _ in range(_COMPACTIONS_PER_TURN):
            request = ChatRequest(self._context.messages, most, later_seed(self._seed, self._turns))
            try:
                return await self._model(self._dialect.offer(request))
            except ContextOverflow:
                if self._context.bare:
                    break
                await self._compact()
        raise AgentLost(
            "the task's instruction does not fit in the model's context",
            "Raise --context, or shorten the instruction. With --server, give its real size.",
        )

    async def _compact(self) -> None:
        first_kept, summary = self._context.compact(
            partial(self._prompts.summary, self._toolbox.judge.best)
        )
        await self._journal.compacted(first_kept or self._turns + 1, summary)


def _gist(turn: int, call: ToolCall, result: str) -> str:
    made = one_line(f"{call.name} {call.arguments[:400]}", 160)
    return f"Turn {turn}: {made} -> {one_line(result[:400], 160)}"
