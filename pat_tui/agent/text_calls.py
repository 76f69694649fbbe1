"""Reading the calls that a server's parser missed, and that so arrived as text.

It reads Qwen's XML, and the JSON of Hermes, Llama and Mistral, with or without their tags.
A call that the model only quotes, in a code span or within a sentence, is left alone.
"""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import Message, ToolCall, ToolSpec
from pat_tui.domain.nesting import parse_json
from pat_tui.domain.text import well_formed

_NEXT = re.compile(
    r"(?P<quoted>```.*?(?:```|\Z)|`[^`\n]*+`)"
    r"|(?P<tag>(?:<tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]\s*+\[?)\s*+)?"
    r"(?:<function=(?P<name>[\w.-]{1,100})>|(?=\{\s*+\"(?:name|arguments|type)\"))",
    re.DOTALL,
)
_PARAMETER = re.compile(r"\s*+<parameter=([\w.-]{1,100})>\n?(.*?)\n?</parameter>", re.DOTALL)
_END_OF_XML = re.compile(r"\s*+(</function>|(?=</tool_call>))")
_CLOSING = re.compile(r"[ \],]*+(?P<tag>\s*+</tool_call>)?\s*+")
_WHOLLY_FENCED = re.compile(r"\s*+```\w*+\n(?P<inner>.*)```\s*+", re.DOTALL)
# SmolLM3 sometimes writes one stray word in place of both tags.
_WRONGLY_TAGGED = re.compile(r"\s*+(\w{1,20})\s*+(?P<inner>\{.*\})\s*+\1\s*+", re.DOTALL)
_SIGNS = re.compile(
    r"</?tool_call>|<function=|<parameter=|<invoke |\[TOOL_CALLS\]|to=functions\.|<\|python_tag\|>"
    r"|<.{0,10}tool.calls?.begin|\A\s*\{\s*\"(name|tool)\""
)
_JSON_KEYS = {"name", "arguments", "parameters", "type", "id"}
_DECODER = json.JSONDecoder(strict=False)  # a model may write a real newline in a string
_MOST_TRIES = 4 * limits.CALLS_PER_TURN


def looks_like_call(text: str) -> bool:
    return bool(_SIGNS.search(text))


def with_calls_from_text(message: Message, tools: Sequence[ToolSpec]) -> Message:
    """The message as the server should have given it. One that has no such call is unchanged."""
    known = {tool.name: tool for tool in tools}
    if message.content.strip():
        text = message.content
        wrapped = _WHOLLY_FENCED.fullmatch(text) or _WRONGLY_TAGGED.fullmatch(text)
        calls, rest, _ = _find_calls(wrapped["inner"] if wrapped else text, known)
        if calls and not (wrapped and rest):
            return replace(message, content=rest, calls=calls)
    else:  # the model did not close its reasoning, in which any earlier call is only a draft
        calls, rest, at_end = _find_calls(message.reasoning, known)
        if calls and at_end:
            return replace(message, reasoning=rest, calls=calls[-at_end:])
    return message


def _find_calls(text: str, tools: Mapping[str, ToolSpec]) -> tuple[tuple[ToolCall, ...], str, int]:
    """The calls, the text without them, and how many of them end the text with nothing between."""
    calls: list[ToolCall] = []
    kept: list[str] = []
    position = taken = in_a_row = tries = 0
    while tries < _MOST_TRIES and (found := _NEXT.search(text, position)):
        position = max(found.end(), found.start() + 1)
        if found["quoted"]:
            continue
        tries += 1
        read = _read_xml if found["name"] else _read_json
        if not (parsed := read(text, found, tools)):
            continue
        call, end = parsed
        closing = _CLOSING.match(text, end)
        assert closing
        position, before = closing.end(), text[taken : found.start()]
        tagged = bool(found["tag"] or found["name"] or closing["tag"])
        starts_line = not before.rpartition("\n")[2].strip()
        is_last = position == len(text) or bool(_NEXT.match(text, position))
        meant = (starts_line or is_last) if tagged else starts_line and is_last
        if meant and (tagged or call.name in tools):
            calls.append(call)
            kept.append(before)
            taken, in_a_row = position, 1 if before.strip() else in_a_row + 1
    rest = "".join([*kept, text[taken:]]).strip()
    return tuple(calls), rest, in_a_row if taken == len(text) else 0


def _read_xml(
    text: str, found: re.Match[str], tools: Mapping[str, ToolSpec]
) -> tuple[ToolCall, int] | None:
    name, position = found["name"], found.end()
    schemas = tools[name].arguments if name in tools else {}
    arguments: dict[str, Any] = {}
    while parameter := _PARAMETER.match(text, position):
        key, value = parameter.groups()
        if "\n<parameter=" in value:  # a closing tag was lost, so the value's end is unknown
            return None
        if schemas.get(key, {}).get("type", "string") != "string":
            with suppress(ValueError):
                value = parse_json(value)
        arguments[key], position = value, parameter.end()
    end = _END_OF_XML.match(text, position)
    return (_call(name, arguments), end.end()) if end else None


def _read_json(
    text: str, found: re.Match[str], tools: Mapping[str, ToolSpec]
) -> tuple[ToolCall, int] | None:
    try:
        value, end = _DECODER.raw_decode(text, found.end())
        if isinstance(value.get("name"), str) and value.keys() <= _JSON_KEYS:
            return _call(value["name"], value.get("arguments", value.get("parameters")) or {}), end
    except (ValueError, RecursionError):
        pass
    return None


def _call(name: str, arguments: object) -> ToolCall:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return ToolCall("", well_formed(name), well_formed(text))
