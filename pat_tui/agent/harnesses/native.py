"""The native agent: ask the model, store its reply, run its calls."""

from pat_tui.agent.conversation import Conversation
from pat_tui.agent.harnesses.harness import AgentDeps
from pat_tui.agent.tool_formats import NativeCalls, SchemaActions, ToolFormat
from pat_tui.agent.tools.calls import tool_spec
from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.history import SavedContext
from pat_tui.domain.inference.chat import ContextOverflow, Message, Reply


class NativeAgent:
    def __init__(self, deps: AgentDeps) -> None:
        self._toolbox = deps.toolbox
        self._recorder = deps.recorder
        self._prompts = prompts = deps.prompts
        tools = [tool_spec(tool, prompts.description(tool.name)) for tool in self._toolbox.tools]
        self._tool_format: ToolFormat = (NativeCalls if prompts.native_tools else SchemaActions)(
            tools
        )
        self._conversation = Conversation(deps, self._tool_format)

    async def begin(self, memory: SavedContext) -> None:
        await self._conversation.recall(memory, lambda calls: [[call] for call in calls])
        if not memory.opening:
            await self._conversation.open(self._prompts.opening)

    def hear(self, note: Message) -> None:
        self._conversation.hear(note)

    async def take_turn(self, left: Budget) -> None:
        await self._conversation.prompt()
        reply = await self._ask(left)
        calls = await self._conversation.store(reply)
        spent, results = Spent(seconds=reply.seconds), []
        for position, call in enumerate(calls):
            outcome = await self._toolbox.use(call, left.less(spent).seconds)
            await self._recorder.returned(position, outcome)
            spent += Spent(seconds=outcome.seconds)
            results.append(outcome.text)
        self._conversation.end_turn(reply, calls, results)

    async def _ask(self, left: Budget) -> Reply:
        if self._conversation.full:
            await self._conversation.compact()
        while True:
            try:
                return await self._conversation.ask(left, self._tool_format.offer)
            except ContextOverflow:
                await self._conversation.overflowed()
