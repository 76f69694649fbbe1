"""Repairs to a history that a server or its chat template would refuse.

Each depends only on the messages so far, so a repaired prompt still continues the last one.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Entry = dict[str, Any]  # a message, as the Chat Completions API takes it

NOTE_ID = "note"  # the call id of a note that is sent in the tool role
_SHORT_ID = re.compile("[A-Za-z0-9]{9}")  # the only form that Mistral's templates take


def tool_name(name: str) -> str:
    """The name that a model wrote, in the only form that OpenAI and Mistral's tokenizer take."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def with_unique_ids(entries: Sequence[Entry]) -> Iterator[Entry]:
    """Ollama finds a result's tool by the last call with that id, anywhere in the history."""
    seen: set[str] = set()

    def unique(call_id: str) -> str:
        seen.add(new := _short_id(f"{call_id} {len(seen)}") if call_id in seen else call_id)
        return new

    return _with_ids(entries, unique)


def _short_id(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:9]


def _with_ids(entries: Sequence[Entry], new_id: Callable[[str], str]) -> Iterator[Entry]:
    ids: dict[str, str] = {}
    for entry in entries:
        if calls := entry.get("tool_calls"):
            ids = {call["id"]: new_id(call["id"]) for call in calls}
            yield entry | {"tool_calls": [call | {"id": ids[call["id"]]} for call in calls]}
        elif entry.get("tool_call_id") in ids:
            yield entry | {"tool_call_id": ids[entry["tool_call_id"]]}
        else:
            yield entry


def _with_short_ids(entries: Sequence[Entry]) -> Iterator[Entry]:
    return _with_ids(entries, lambda old: old if _SHORT_ID.fullmatch(old) else _short_id(old))


def _with_none_empty(entries: Sequence[Entry]) -> Iterator[Entry]:
    for entry in entries:
        is_empty = not entry["content"].strip() and "tool_calls" not in entry
        yield entry | {"content": "(empty)"} if is_empty else entry


def _with_bare_calls(entries: Sequence[Entry]) -> Iterator[Entry]:
    return (entry | {"content": ""} if "tool_calls" in entry else entry for entry in entries)


def _with_single_calls(entries: Sequence[Entry]) -> Iterator[Entry]:
    later: dict[str, Entry] = {}
    for entry in entries:
        if call := later.pop(entry.get("tool_call_id", ""), None):
            yield {"role": "assistant", "content": "", "tool_calls": [call]}
        if calls := entry.get("tool_calls"):
            later = {call["id"]: call for call in calls[1:]}
        yield entry | {"tool_calls": calls[:1]} if calls else entry


def _with_notes_in_results(entries: Sequence[Entry]) -> list[Entry]:
    sent: list[Entry] = []
    for entry in entries:
        if entry["role"] == "user" and sent and sent[-1]["role"] == "tool":
            sent[-1] = sent[-1] | {"content": f"{sent[-1]['content']}\n\n{entry['content']}"}
        else:
            sent.append(entry)
    return sent


def _without_channels(entries: Sequence[Entry]) -> Iterator[Entry]:
    for entry in entries:
        texts = {key: text for key, text in entry.items() if isinstance(text, str)}
        yield entry | {key: text.replace("<|channel|>", "") for key, text in texts.items()}


@dataclass(frozen=True)
class Repair:
    """A change that is made only once a server has asked for it, as it spoils the cache."""

    refusal: str  # a pattern for the server's words
    change: str  # what pat then does, in words
    apply: Callable[[Sequence[Entry]], Iterable[Entry]]


_REPAIRS = (
    Repair(r"call.?ids?\b", "sends call ids of nine letters and digits", _with_short_ids),
    Repair(r"assistant message|empty", "fills empty messages", _with_none_empty),
    Repair(r"not both", "leaves out the text beside a call", _with_bare_calls),
    Repair(r"single tool.?call", "sends each call in a message of its own", _with_single_calls),
    Repair(r"alternate|unexpected role", "adds notes to the last result", _with_notes_in_results),
    Repair(r"<\|channel\|>", "leaves out channel tags", _without_channels),
)


def find_repair(entries: Sequence[Entry], words: str) -> Repair | None:
    """A repair that the server's `words` ask for, and that would change these messages."""
    asked = (repair for repair in _REPAIRS if re.search(repair.refusal, words, re.IGNORECASE))
    return next((repair for repair in asked if list(repair.apply(entries)) != entries), None)


def repaired(entries: Sequence[Entry], repairs: Collection[Repair]) -> list[Entry]:
    for repair in filter(repairs.__contains__, _REPAIRS):
        entries = list(repair.apply(entries))
    return list(entries)
