"""Two ways to get calls from a model: its own tool calls, or JSON held to a schema."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pat_tui.agent.action_schema import action_schema
from pat_tui.agent.text_calls import with_calls_from_text
from pat_tui.domain import limits
from pat_tui.domain.inference.chat import (
    ChatRequest,
    Message,
    Reply,
    ToolCall,
    ToolSpec,
    json_object,
)
from pat_tui.domain.text import well_formed


@dataclass(frozen=True)
class NativeCalls:
    """For a model whose chat template has tool calls. SchemaActions has the same methods."""

    tools: Sequence[ToolSpec]

    def offer(self, request: ChatRequest) -> ChatRequest:
        """Adds the tools to a request."""
        return replace(request, tools=self.tools)

    def recovered(self, reply: Reply) -> Reply:
        """The reply with any calls that the server's parser left in its text."""
        if reply.cut_off or reply.message.calls:
            return reply
        return replace(reply, message=with_calls_from_text(reply.message, self.tools))

    def calls(self, reply: Reply, turn: int) -> list[ToolCall]:
        """The reply's calls, with new ids if the server's are missing or repeated."""
        made = reply.message.calls[: limits.CALLS_PER_TURN]
        if len({call.id for call in made} - {""}) == len(made):
            return list(made)
        return [replace(call, id=f"call-{turn}-{n}") for n, call in enumerate(made)]

    def remembered(self, reply: Reply, calls: Sequence[ToolCall]) -> Message:
        """The reply as it goes back to the server on later turns."""
        # llama-server fails every later request while malformed arguments are in the history.
        return replace(reply.message, calls=tuple(map(_parsable, calls)))

    def result(self, call: ToolCall, text: str) -> Message:
        return Message("tool", text, call_id=call.id)


@dataclass(frozen=True)
class SchemaActions:
    """For a template with no tools. A reply is one object: {"tool": NAME, ARGUMENT: VALUE}."""

    tools: Sequence[ToolSpec]

    def offer(self, request: ChatRequest) -> ChatRequest:
        return replace(request, schema=action_schema(self.tools, request.messages))

    def recovered(self, reply: Reply) -> Reply:
        return reply

    def calls(self, reply: Reply, turn: int) -> list[ToolCall]:
        action = json_object(reply.message.content)
        if action is None:
            return []
        name = well_formed(str(action.pop("tool", "")))
        return [ToolCall(f"call-{turn}-0", name, json.dumps(action))]

    def remembered(self, reply: Reply, calls: Sequence[ToolCall]) -> Message:
        if reply.cut_off:  # if it is shown such a reply, a small model writes it again
            return Message("assistant", "(too long)")
        return replace(reply.message, calls=())

    def result(self, call: ToolCall, text: str) -> Message:
        return Message("user", text)


def _parsable(call: ToolCall) -> ToolCall:
    arguments = json_object(call.arguments)
    if arguments is not None:
        text = json.dumps(arguments, ensure_ascii=False)
        if well_formed(text) == text:  # an escaped lone surrogate is refused too
            return replace(call, name=call.name or "unnamed")
    return ToolCall(call.id, call.name or "unnamed", "{}")
