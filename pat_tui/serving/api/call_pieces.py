"""Putting a reply's tool calls together from pieces, however a server numbers and repeats them."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from pat_tui.domain.inference.chat import ToolCall, json_object

_DECODER = json.JSONDecoder(strict=False)  # a model may write a real newline in a string
_BETWEEN_VALUES = re.compile(r"[\s,}]*")  # some parsers close the arguments twice


@dataclass(frozen=True)
class CallPiece:
    """A part of a call, as it was streamed. Any field may be missing."""

    index: int | None
    id: str
    name: str
    arguments: str


@dataclass
class _PartialCall:
    index: int | None
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


def argument_text(given: object) -> str:
    """Arguments as text, though a server may give them as null or already parsed."""
    return given if isinstance(given, str) else "" if given is None else json.dumps(given)


def join_calls(pieces: Sequence[CallPiece], tools: Collection[str]) -> list[ToolCall]:
    """`tools` are the names that were offered. A call that had no id of its own gets none."""
    calls: list[_PartialCall] = []
    by_index: dict[int | None, _PartialCall] = {}
    by_id: dict[str, _PartialCall] = {}
    for piece in pieces:
        call = by_index.get(piece.index)
        if piece.id in by_id and not (call and call.id == piece.id):
            call = by_id[piece.id]
        if calls and not call and (piece.index is None or not (piece.id or piece.name)):
            call = calls[-1]
        if call and piece.name and _is_rest_of_name(call, piece, tools):
            call.name += piece.name
        elif not call or _begins_another(call, piece):
            calls.append(call := _PartialCall(piece.index))
        call.id, call.name = call.id or piece.id, call.name or piece.name
        if piece.arguments:
            call.arguments.append(piece.arguments)
        by_index[piece.index] = by_index[None] = call
        if piece.id:
            by_id[piece.id] = call
    return [
        ToolCall("" if number else call.id, call.name, arguments)
        for call in calls
        if call.name or call.arguments
        for number, arguments in enumerate(_join_arguments(call.arguments))
    ]


def _is_rest_of_name(call: _PartialCall, piece: CallPiece, tools: Collection[str]) -> bool:
    return not call.arguments and any(tool.startswith(call.name + piece.name) for tool in tools)


def _begins_another(call: _PartialCall, piece: CallPiece) -> bool:
    """Only a piece with a name can, since some servers give every piece a new id."""
    if not piece.name or not call.name:
        return False
    if piece.name != call.name or (piece.index != call.index and piece.index is not None):
        return True
    opens = not piece.arguments or piece.arguments.startswith(("{", '"{'))
    return opens and bool(piece.id and call.id) and piece.id != call.id


def _join_arguments(pieces: Sequence[str]) -> list[str]:
    """The arguments of each call in these pieces. Text that makes no sense is left as it came."""
    text = "".join(pieces)
    if not pieces or json_object(text) is not None:
        return [text]
    *earlier, last = pieces
    if last.startswith("".join(earlier)) or all(map(str.startswith, pieces[1:], earlier)):
        text = last  # it was sent again from its start
    try:
        objects, rest = _leading_objects(text)
        whole = [json.dumps(each, ensure_ascii=False) for each in objects]
    except RecursionError:
        return [text]
    if not rest:
        return whole or [text]
    return [*whole, rest] if rest.startswith("{") else [text]


def _leading_objects(text: str) -> tuple[list[dict[str, Any]], str]:
    """One object for each call at the start of the text, and the text that is left."""
    objects: list[dict[str, Any]] = []
    position = len(text) - len(text.lstrip())
    while position < len(text):
        try:
            value, end = _DECODER.raw_decode(text, position)
            if isinstance(value, str):  # encoded twice
                value = _DECODER.decode(value or "null")
        except ValueError:
            break
        if not isinstance(value := {} if value is None else value, dict):
            break
        # An object that contradicts nothing in the last one repeats or completes it.
        if objects and all(objects[-1].get(key, new) == new for key, new in value.items()):
            objects[-1] |= value
        else:
            objects.append(value)
        gap = _BETWEEN_VALUES.match(text, end)
        position = gap.end() if gap else end
    return objects, text[position:]
