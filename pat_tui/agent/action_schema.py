"""The JSON schema that holds the next reply of a model whose template has no tool calls.

Such models are mostly tiny. The schema leaves out the actions that could achieve nothing, and
narrows each number to those that the agent has been shown.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, cast

from pat_tui.agent.status_line import without_status
from pat_tui.domain.inference.chat import JsonSchema, Message, ToolSpec, json_object

_REPEAT_WINDOW = 8  # turns within which a repeated action is noticed
_WITHHELD_TURNS = 3  # for which its tool is then not offered
_WRITING_TOOLS = ("write_file", "checkout")
_WORK_TOOLS = (*_WRITING_TOOLS, "shell", "edit_file", "submit")

_LISTED = re.compile(r"^#(\d{1,9}) by ", re.MULTILINE)
_UNREAD = re.compile(r"^#(\d{1,9}) by [^)]*unread\)", re.MULTILINE)
_OFFERED = re.compile(r"\A#.*\nTo get its files .*, checkout submission (\d{1,9})\.")
_WORSE = re.compile(r"Submission \d+\. (Invalid|Score: \S+ No better)")
_OWN_BEST = re.compile(r"(?:Your best: \S+|Your best score is \S+ from) submission (\d{1,9})")
_NEXT_PAGE = re.compile(r"Give page (\d{1,9}) [a-z ]+\.\]\Z")


class _PastAction(NamedTuple):
    action: dict[str, Any]
    result: str

    @property
    def tool(self) -> object:
        return self.action.get("tool")


def action_schema(tools: Sequence[ToolSpec], messages: Sequence[Message]) -> JsonSchema:
    steps = [
        _PastAction(json_object(reply.content) or {}, without_status(result.content))
        for reply, result in pairwise(messages)
        if reply.role == "assistant"
    ]
    choices = _choices(steps, messages)
    withheld = [*_repeated(steps[-_REPEAT_WINDOW:]), *_pointless(steps, choices)]
    if any(tool.name == "checkout" for tool in tools):  # older runs keep the rules that they had
        withheld += _pointless_in_forum(steps, "".join(m.content for m in messages[-1:]))
    offered = [tool for tool in tools if tool.name not in withheld] or tools
    return {"anyOf": [_action(tool, choices) for tool in offered]}


def _choices(steps: Sequence[_PastAction], messages: Sequence[Message]) -> dict[str, list[int]]:
    """The values that make sense for some arguments, by name. With none, one is not offered."""
    lists = [step.result for step in steps if step.tool == "forum_list"]
    listing, last = lists[-1] if lists else "", steps[-1].result if steps else ""
    told = "\n".join(message.content for message in messages if message.role != "assistant")
    best = _numbers(_OWN_BEST, told)[-1:]
    return {
        "id": _numbers(_UNREAD, listing) or _numbers(_LISTED, listing),
        "page": _numbers(_NEXT_PAGE, last),
        "attach": best,
        "submission": _numbers(_OFFERED, last) or (best if _WORSE.match(last) else []),
        "into": [],  # small models give a file's name, and so put a folder in its place
    }


def _numbers(pattern: re.Pattern[str], text: str) -> list[int]:
    return [int(number) for number in pattern.findall(text)]


def _pointless(steps: Sequence[_PastAction], choices: Mapping[str, Sequence[int]]) -> list[str]:
    """Tools to withhold, because small models submit before they have written anything, write
    over answers that they have not submitted, edit files that they have not looked at, and ask
    for posts that do not exist."""
    work = [step.tool for step in steps if step.tool in _WORK_TOOLS]
    unsubmitted = bool(steps) and steps[-1].tool in _WRITING_TOOLS
    pointless = {
        "submit": not work or work[-1] == "submit",
        "write_file": unsubmitted,
        "checkout": unsubmitted or not choices["submission"],
        "edit_file": work[-1:] != ["shell"],
        "forum_read": not choices["id"],
    }
    return [tool for tool in pointless if pointless[tool]]


def _pointless_in_forum(steps: Sequence[_PastAction], latest: str) -> list[str]:
    """Once they have used the forum, small models would do nothing else."""
    used = [step.tool for step in steps]
    news = [tool for tool in used if tool in ("submit", "forum_post")][-1:] == ["submit"]
    has_looked = [t for t in used if t in ("write_file", "forum_list")][-1:] == ["forum_list"]
    pointless = {
        "forum_post": not news,
        "forum_list": used[-1:] == ["checkout"] or (has_looked and "unread post" not in latest),
        "forum_read": used[-1:] != ["forum_list"] or not _UNREAD.search(steps[-1].result),
    }
    return [tool for tool in pointless if pointless[tool]]


def _repeated(steps: Sequence[_PastAction]) -> list[object]:
    """Tools to withhold, because small models would copy their own replies for ever."""
    first = len(steps) - _WITHHELD_TURNS
    repeated = [step for n, step in enumerate(steps) if n >= first and step in steps[:n]]
    repeated += [step for step in steps[-1:] if len(step.action) == 1]  # no argument can vary
    return [step.tool for step in repeated]


def _action(tool: ToolSpec, choices: Mapping[str, Sequence[int]]) -> JsonSchema:
    parameters = cast(dict[str, Any], tool.parameters)
    properties: dict[str, object] = {"tool": {"const": tool.name}}
    for name, schema in parameters["properties"].items():
        if choices.get(name):
            properties[name] = {"enum": choices[name]}
        elif name not in choices or name in parameters["required"]:
            properties[name] = schema
    attach = ["attach"] if "attach" in properties else []  # their words alone say nothing of use
    return {
        "type": "object",
        "properties": properties,
        "required": ["tool", *parameters["required"], *attach],
        "additionalProperties": False,
    }
