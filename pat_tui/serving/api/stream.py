"""Putting a streamed reply back together."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import BaseModel, Field

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, ToolCall, Usage
from pat_tui.domain.nesting import parse_json
from pat_tui.domain.text import well_formed
from pat_tui.host.key import hide_key
from pat_tui.serving.api.errors import RateLimited, ServerError, reported

_CHARACTERS_PER_TOKEN = 3
_SHORTEST_REAL_KEY = 20
_CUT_OFF = ("length", "content_filter")
_ABANDONED = ("abort", "aborted", "error", "insufficient_system_resource")
# From a server with no reasoning parser. Qwen's template puts the opening tag in the prompt.
_INLINE_THINKING = re.compile(r"(?:\s*<think>(.*?)|(.*?)\n)</think>\s*", re.DOTALL)

Count = Annotated[int, Field(ge=0, lt=2**40)]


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
    cached_tokens: Count | None = None


class _Usage(BaseModel):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    prompt_tokens_details: _Details | None = None
    prompt_cache_hit_tokens: Count | None = None  # DeepSeek's


class _Timings(BaseModel):
    cache_n: Count = 0
    predicted_n: Count = 0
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


class EventStream(ABC):
    """Takes server-sent events in pieces of any size. `path` is where they are asked for.

    `pieces` counts the events that held generated text. Most servers send one for each token.
    """

    path: str

    def __init__(self) -> None:
        self.done = False
        self.pieces = 0
        self._pending = bytearray()
        self._size = 0

    def feed(self, data: bytes) -> bool:
        """Whether the piece completed an event. A keep-alive comment is no sign of progress."""
        self._size += len(data)
        if self._size > limits.REPLY_BYTES:
            raise ServerError("the reply does not end")
        self._pending += data
        if b"\n" not in data:
            return False
        *lines, self._pending = self._pending.split(b"\n")
        events = [line[5:].strip() for line in lines if line.startswith(b"data:")]
        for event in (event.decode(errors="replace") for event in events if event):
            if event == "[DONE]":
                self.done = True
                continue
            try:
                self._take(parse_json(event))
            except ValueError:
                shown = hide_key(event)[:100]
                raise ServerError(f"it sent {shown!r}, which is no part of a reply") from None
        return bool(events)

    @abstractmethod
    def reply(self, request: ChatRequest, seconds: float) -> Reply:
        """Raises ServerFault unless the reply is whole."""

    @abstractmethod
    def _take(self, event: object) -> None: ...


class ReplyStream(EventStream):
    path = "/chat/completions"

    def __init__(self) -> None:
        super().__init__()
        self._content: list[str] = []
        self._reasoning: list[str] = []
        self._calls: dict[object, _Draft] = {}
        self._finish = ""
        self._usage = _Usage()
        self._cached = 0
        self._worked = 0.0

    def reply(self, request: ChatRequest, seconds: float) -> Reply:
        self.feed(b"\n")
        if not self._finish and not self.done:
            raise ServerError("the reply ended early")
        if self._finish in _ABANDONED:
            raise ServerError(f"the server abandoned the reply ({self._finish})")
        calls = tuple(
            ToolCall(joined([call.id]), joined([call.name]), joined(call.arguments))
            for call in self._calls.values()
        )
        content, reasoning = joined(self._content), joined(self._reasoning)
        if not reasoning and (inline := _INLINE_THINKING.match(content)):
            content, reasoning = content[inline.end() :], (inline[1] or inline[2] or "").strip()
        message = Message("assistant", content, reasoning, calls)
        if 0 < self._worked < seconds:  # the rest was spent in the server's queue
            seconds = self._worked
        usage = Usage(self._usage.prompt_tokens, self._cached, self._usage.completion_tokens)
        return counted(request, Reply(message, self._finish in _CUT_OFF, usage, seconds))

    def _take(self, event: object) -> None:
        chunk = _Chunk.model_validate(event)
        if chunk.error:
            fault = reported(chunk.error)
            if isinstance(
                fault, RateLimited
            ):  # SGLang's full queue, which it reports with status 200
                fault.free = not (any(self._content) or any(self._reasoning) or self._calls)
            raise fault
        if usage := chunk.usage:
            self._usage = usage
            details = usage.prompt_tokens_details
            cached = (details and details.cached_tokens) or usage.prompt_cache_hit_tokens
            self._cached = cached or self._cached
        if chunk.timings:
            self._cached = chunk.timings.cache_n
            self._worked = (
                (chunk.timings.prompt_ms or 0) + (chunk.timings.predicted_ms or 0)
            ) / 1000
        for choice in (chunk.choices or [])[:1]:
            self._finish = choice.finish_reason or self._finish
            if delta := choice.delta:
                texts = (delta.content, delta.reasoning_content, delta.reasoning, delta.tool_calls)
                self.pieces += any(texts)
                self._content.append(delta.content or "")
                self._reasoning.append(delta.reasoning_content or delta.reasoning or "")
                for call in delta.tool_calls or ():
                    self._take_call(call)
        if chunk.timings:  # llama-server's own count, which includes tokens that gave no text yet
            self.pieces = chunk.timings.predicted_n or self.pieces

    def _take_call(self, call: _Call) -> None:
        last = next(reversed(self._calls), None)
        key = call.index if call.index is not None else call.id or last
        draft = self._calls.setdefault(key, _Draft())
        draft.id = draft.id or call.id or ""
        if function := call.function:
            draft.name = draft.name or function.name or ""
            given = function.arguments
            draft.arguments.append(json.dumps(given) if isinstance(given, dict) else given or "")


def joined(pieces: Iterable[str]) -> str:
    return hide_key(well_formed("".join(pieces)), _SHORTEST_REAL_KEY)


def counted(request: ChatRequest, reply: Reply) -> Reply:
    """With the server's counts, or an estimate if it gave none."""
    usage = reply.usage
    if usage.generated_tokens:
        cached = min(usage.cached_tokens, usage.prompt_tokens)
        return replace(reply, usage=replace(usage, cached_tokens=cached))
    # At least one token, or a token budget would never end.
    prompt = sum(sent.length for sent in request.messages) // _CHARACTERS_PER_TOKEN
    usage = Usage(prompt, 0, reply.message.length // _CHARACTERS_PER_TOKEN + 1)
    return replace(reply, usage=usage, usage_estimated=True)
