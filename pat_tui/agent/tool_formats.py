"""Two ways to get calls from a model: its own tool calls, or JSON held to a schema."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, cast

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import (
    ChatRequest,
    JsonSchema,
    Message,
    Reply,
    ToolCall,
    ToolSpec,
    json_object,
)
from pat_tui.domain.text import well_formed

_REPEAT_WINDOW = 8  # turns within which a repeated action is noticed
_WITHHELD_TURNS = 3  # for which its tool is then not offered
_WORK_TOOLS = ("shell", "write_file", "submit")
_LISTED = re.compile(r"^#(\d{1,9}) by ", re.MULTILINE)

_Step = tuple[dict[str, Any], str]  # an action, and its result


@dataclass(frozen=True)
class NativeCalls:
    """For a model whose chat template has tool calls. SchemaActions has the same methods."""

    tools: Sequence[ToolSpec]

    def offer(self, request: ChatRequest) -> ChatRequest:
        """Adds the tools to a request."""
        return replace(request, tools=self.tools)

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
        steps = _steps(request.messages)
        posts = _posts_listed(steps)
        withheld = [*_repeated(steps[-_REPEAT_WINDOW:]), *_pointless(steps, posts)]
        tools = [tool for tool in self.tools if tool.name not in withheld] or self.tools
        return replace(request, schema={"anyOf": [_action(tool, posts) for tool in tools]})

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


def _steps(messages: Sequence[Message]) -> list[_Step]:
    return [
        (json_object(reply.content) or {}, result.content)
        for reply, result in pairwise(messages)
        if reply.role == "assistant"
    ]


def _posts_listed(steps: Sequence[_Step]) -> list[int]:
    lists = [result for action, result in steps if action.get("tool") == "forum_list"]
    return [int(number) for number in _LISTED.findall(lists[-1])] if lists else []


def _pointless(steps: Sequence[_Step], posts: Sequence[int]) -> list[str]:
    """Tools to withhold, because small models submit before they have written anything, write
    over answers that they have not submitted, and read posts that do not exist."""
    used = [action.get("tool") for action, _ in steps]
    work = [tool for tool in used if tool in _WORK_TOOLS]
    pointless = {
        "submit": not work or work[-1] == "submit",
        "write_file": used[-1:] == ["write_file"],
        "forum_read": not posts,
    }
    return [tool for tool in pointless if pointless[tool]]


def _repeated(steps: Sequence[_Step]) -> list[object]:
    """Tools to withhold, because small models would copy their own replies for ever."""
    first = len(steps) - _WITHHELD_TURNS
    actions = [step[0] for n, step in enumerate(steps) if n >= first and step in steps[:n]]
    actions += [action for action, _ in steps[-1:] if len(action) == 1]  # no argument can vary
    return [action.get("tool") for action in actions]


def _parsable(call: ToolCall) -> ToolCall:
    arguments = json_object(call.arguments)
    if arguments is not None:
        text = json.dumps(arguments, ensure_ascii=False)
        if well_formed(text) == text:  # an escaped lone surrogate is refused too
            return replace(call, name=call.name or "unnamed")
    return ToolCall(call.id, call.name or "unnamed", "{}")


def _action(tool: ToolSpec, posts: Sequence[int]) -> JsonSchema:
    parameters = cast(dict[str, Any], tool.parameters)
    properties = {"tool": {"const": tool.name}, **parameters["properties"]}
    if "id" in properties and posts:
        properties["id"] = {"enum": posts}
    return {
        "type": "object",
        "properties": properties,
        "required": ["tool", *parameters["required"]],
        "additionalProperties": False,
    }
