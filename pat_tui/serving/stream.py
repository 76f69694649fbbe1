"""Putting a streamed reply back together."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import BaseModel, Field

from pat_tui.domain import limits
from pat_tui.domain.chat import ChatRequest, Message, Reply, ToolCall, Usage
from pat_tui.domain.text import well_formed

_CHARACTERS_PER_TOKEN = 3
_Count = Annotated[int, Field(ge=0, lt=2**40)]


class BrokenStream(Exception):
    """The stream reported an error, made no sense or ended early."""


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None


class _Delta(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Details(BaseModel):
    cached_tokens: _Count | None = None


class _Usage(BaseModel):
    prompt_tokens: _Count = 0
    completion_tokens: _Count = 0
    prompt_tokens_details: _Details | None = None


class _Timings(BaseModel):
    cache_n: _Count = 0
    prompt_ms: float | None = None
    predicted_ms: float | None = None


class _Chunk(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    timings: _Timings | None = None
    error: object = None


@dataclass
class _Draft:
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)


class ReplyStream:
    """Takes server-sent events in pieces of any size."""

    def __init__(self) -> None:
        self.done = False
        self._pending = bytearray()
        self._size = 0
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[object, _Draft] = {}
        self._finish = ""
        self._usage: _Usage | None = None
        self._cached = 0
        self._worked = 0.0

    def feed(self, data: bytes) -> bool:
        """Whether the piece completed an event. A keep-alive comment is no sign of progress."""
        self._size += len(data)
        if self._size > limits.REPLY_BYTES:
            raise BrokenStream("the reply does not end")
        self._pending += data
        if b"\n" not in data:
            return False
        *lines, self._pending = self._pending.split(b"\n")
        events = [line[5:].strip() for line in lines if line.startswith(b"data:")]
        for event in filter(None, events):
            self._take(bytes(event))
        return bool(events)

    def reply(self, request: ChatRequest, seconds: float) -> Reply:
        self.feed(b"\n")
        if not self._finish and not self.done:
            raise BrokenStream("the reply ended early")
        calls = tuple(
            ToolCall(well_formed(call.id), well_formed(call.name), _joined(call.arguments))
            for call in self._calls.values()
        )
        message = Message("assistant", _joined(self._content), _joined(self._reasoning), calls)
        cut_off = self._finish == "length"
        if 0 < self._worked < seconds:  # the rest was spent in the server's queue
            seconds = self._worked
        if self._usage and self._usage.completion_tokens:
            prompt = self._usage.prompt_tokens
            usage = Usage(prompt, min(self._cached, prompt), self._usage.completion_tokens)
            return Reply(message, cut_off, usage, seconds)
        # At least one token, or a token budget would never end.
        prompt = sum(sent.length for sent in request.messages) // _CHARACTERS_PER_TOKEN
        usage = Usage(prompt, 0, message.length // _CHARACTERS_PER_TOKEN + 1)
        return Reply(message, cut_off, usage, seconds, usage_estimated=True)

    def _take(self, event: bytes) -> None:
        if event == b"[DONE]":
            self.done = True
            return
        try:
            chunk = _Chunk.model_validate(json.loads(event.decode(errors="replace")))
        except (ValueError, RecursionError):
            raise BrokenStream(f"it sent {event[:100]!r}, which is no part of a reply") from None
        if chunk.error:
            raise BrokenStream(json.dumps(chunk.error))
        if chunk.usage:
            self._usage = chunk.usage
            details = chunk.usage.prompt_tokens_details
            self._cached = (details and details.cached_tokens) or self._cached
        if chunk.timings:
            self._cached = chunk.timings.cache_n
            self._worked = (
                (chunk.timings.prompt_ms or 0) + (chunk.timings.predicted_ms or 0)
            ) / 1000
        for choice in (chunk.choices or [])[:1]:
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta:
                self._content.append(delta.content or "")
                self._reasoning.append(delta.reasoning_content or delta.reasoning or "")
                for call in delta.tool_calls or ():
                    self._take_call(call)

    def _take_call(self, call: _Call) -> None:
        last = next(reversed(self._calls), None)
        key = call.index if call.index is not None else call.id or last
        draft = self._calls.setdefault(key, _Draft())
        draft.id = draft.id or call.id or ""
        if function := call.function:
            draft.name = draft.name or function.name or ""
            given = function.arguments
            draft.arguments.append(json.dumps(given) if isinstance(given, dict) else given or "")


def _joined(pieces: list[str]) -> str:
    return well_formed("".join(pieces))
