"""An agent that another project's CLI drives, from inside the agent's container.

The CLI supplies the instructions and tools, runs its tools, and decides when and how to compact.
pat keeps the conversation, so that the record is what the model saw, whatever becomes of the CLI.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from pat_tui.agent.conversation import Conversation
from pat_tui.agent.harnesses.gateway import Exchange, Gateway, WorkspaceFull
from pat_tui.agent.harnesses.harness import AgentCli, AgentDeps
from pat_tui.agent.tool_formats import NativeCalls
from pat_tui.agent.tools.calls import RunShell, WriteFile, tool_spec
from pat_tui.domain import limits
from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.history import SavedContext
from pat_tui.domain.experiment.tool_result import ToolResult
from pat_tui.domain.inference.chat import (
    ChatRequest,
    ContextOverflow,
    Message,
    Reply,
    ToolCall,
    Usage,
)
from pat_tui.domain.text import cut_middle


class CliAgent:
    def __init__(self, cli: AgentCli, deps: AgentDeps) -> None:
        self._cli = cli
        self._toolbox = toolbox = deps.toolbox
        self._recorder = deps.recorder
        self._prompts = prompts = deps.prompts
        # These never reach the CLI, so a post is stored with its result, as in the native loop.
        self._own_tools = {
            tool.name: tool_spec(tool, prompts.description(tool.name))
            for tool in toolbox.tools
            if tool not in (RunShell, WriteFile)
        }
        self._tool_format = NativeCalls([cli.shell_tool, *self._own_tools.values()])
        self._met = False
        self._conversation = Conversation(deps, self._tool_format)
        task, room = prompts.opening[-1].content, self._conversation.room
        self._gateway = Gateway(cli, toolbox.shell, task, room)
        self._longest_summary = 8 * deps.spec.reply_tokens
        self._said: list[Message] = []

    async def begin(self, memory: SavedContext) -> None:
        await self._conversation.recall(memory, self._batches)

    def hear(self, note: Message) -> None:
        self._conversation.hear(note)

    async def take_turn(self, left: Budget) -> None:
        if not self._met:
            await self._meet()
        prompt = self._gateway.summary_prompt
        try:
            await (self._summarise(prompt, left) if prompt else self._work(left))
        except ContextOverflow:
            if prompt or self._conversation.bare or not await self._agrees_to_compact():
                await self._conversation.overflowed()

    async def _meet(self) -> None:
        """Many templates take one system message only, so the opening is merged by role."""
        try:
            request = await self._gateway.start()
        except WorkspaceFull:
            if self._conversation.opening:
                return  # it was resumed in that state, and can delete files without the CLI
            raise
        self._met = True
        self._tool_format = NativeCalls([*request.tools, *self._own_tools.values()])
        if not self._conversation.opening:
            said = [*request.said, self._prompts.opening[0]]
            system = _joined([message for message in said if message.role == "system"])
            task = _joined([message for message in said if message.role == "user"])
            await self._conversation.open([Message("system", system), Message("user", task)])

    async def _work(self, left: Budget) -> None:
        await self._conversation.prompt()
        reply = await self._conversation.ask(left, self._tool_format.offer)
        calls = await self._conversation.store(reply)
        spent, results = Spent(seconds=reply.seconds), list[str]()
        for batch in self._batches(calls):
            for outcome in await self._run(batch, reply, left.less(spent).seconds):
                await self._recorder.returned(len(results), outcome)
                spent += Spent(seconds=outcome.seconds)
                results.append(outcome.text)
        self._conversation.end_turn(reply, calls, results)
        if all(call.name in self._own_tools for call in calls):
            with suppress(WorkspaceFull):
                await self._pass_on(reply, ())  # it must still learn how full the context is
        if said := _joined(self._said):
            self._said.clear()
            await self._conversation.tell(Message("note", cut_middle(said, limits.SHOWN_OUTPUT)))

    def _batches(self, calls: Sequence[ToolCall]) -> list[list[ToolCall]]:
        """The CLI may run neighbouring calls at once. Each of pat's waits for all before it."""
        batches: list[list[ToolCall]] = []
        for own, (*run,) in groupby(calls, lambda call: call.name in self._own_tools):
            batches += [[call] for call in run] if own else [run]
        return batches

    async def _run(
        self, batch: Sequence[ToolCall], reply: Reply, seconds_left: float | None
    ) -> list[ToolResult]:
        if batch[0].name in self._own_tools:
            return [await self._toolbox.use(batch[0], seconds_left)]
        timeout = limits.COMMAND_SECONDS_MOST
        if seconds_left is not None:
            timeout = min(timeout, max(1.0, seconds_left))
        try:
            exchange = await self._pass_on(reply, batch, timeout)
        except WorkspaceFull:
            return [await self._run_plainly(call, seconds_left) for call in batch]
        cut_short = [self._prompts.note("interrupted", begun=True).content] * len(batch)
        texts = [cut_middle(text, limits.SHOWN_OUTPUT) for text in exchange.results or cut_short]
        texts[-1] += f"\n[{exchange.remark}]" if exchange.remark else ""
        return [ToolResult(text, exchange.seconds / len(batch)) for text in texts]

    async def _run_plainly(self, call: ToolCall, seconds_left: float | None) -> ToolResult:
        """Without the CLI, or an agent whose workspace is full could never delete anything."""
        if (command := self._cli.shell_command(call)) is None:
            return ToolResult("Error: only commands can run while the workspace is over its limit.")
        plain = ToolCall(call.id, RunShell.name, json.dumps({"command": command}))
        return await self._toolbox.use(plain, seconds_left)

    async def _pass_on(
        self, reply: Reply, calls: Sequence[ToolCall], timeout: float = limits.COMMAND_SECONDS
    ) -> Exchange:
        if self._gateway.summary_prompt:  # too soon: it asks again when these calls have run
            await self._gateway.answer("", (), Usage())
        answer = partial(self._gateway.answer, reply.message.content, calls, reply.usage, timeout)
        if not (exchange := await answer()).begun:  # its container ended while the model wrote
            exchange = await answer()
        self._said += exchange.said
        return exchange

    async def _agrees_to_compact(self) -> bool:
        """Told of an overflow, Codex would only exit. Told of a full context, it compacts."""
        with suppress(WorkspaceFull):
            await self._gateway.answer("", (), Usage(self._conversation.room))
        return self._gateway.summary_prompt is not None

    async def _summarise(self, prompt: str, left: Budget) -> None:
        prompt = cut_middle(prompt, limits.SHOWN_OUTPUT)

        def offer(request: ChatRequest) -> ChatRequest:
            return replace(request, messages=[*request.messages, Message("user", prompt)])

        reply = await self._conversation.ask(left, offer)
        await self._conversation.tell(Message("note", prompt))
        await self._conversation.store(reply, act=False)
        exchange = await self._gateway.answer(reply.message.content, (), reply.usage)
        if reply.message.content.strip():
            summary = _joined(exchange.said) or reply.message.content
            await self._conversation.start_over(cut_middle(summary, self._longest_summary))
        else:  # it only thought, or made a call, and would be left with no past at all
            self._conversation.end_turn(reply, (), ())
            await self._conversation.compact()


def _joined(messages: Sequence[Message]) -> str:
    return "\n\n".join(message.content.strip() for message in messages)
