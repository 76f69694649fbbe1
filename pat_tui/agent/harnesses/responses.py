"""The Responses API, as far as an agent CLI uses it: reading its requests, and answering them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from pat_tui.domain.inference.chat import Message, ToolCall, ToolSpec, Usage


@dataclass(frozen=True)
class CliRequest:
    """`messages` are those that the CLI wrote, and `results` its tools' results by call id."""

    session: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    results: Mapping[str, str]
    metadata: Mapping[str, str]


class _CliText(BaseModel):
    text: str = ""


class _CliInput(BaseModel):
    type: str = "message"
    role: str = ""
    content: str | list[_CliText] | None = None
    call_id: str | None = None
    output: str | list[_CliText] | None = None


class _CliTool(BaseModel):
    type: str
    name: str = ""
    description: str = ""
    parameters: dict[str, Any] = {}


class _CliBody(BaseModel):
    input: list[_CliInput]
    instructions: str | None = None
    tools: list[_CliTool] = []
    prompt_cache_key: str = ""
    client_metadata: dict[str, str] = {}


def read_request(text: str) -> CliRequest:
    """Raises ValueError if malformed. Keeps only function tools, which every server accepts."""
    body = _CliBody.model_validate_json(text)
    messages = [Message("system", body.instructions)] if body.instructions else []
    messages += [
        Message("user" if item.role == "user" else "system", _text(item.content))
        for item in body.input
        if item.type == "message" and item.role != "assistant"
    ]
    return CliRequest(
        body.prompt_cache_key,
        [ToolSpec(t.name, t.description, t.parameters) for t in body.tools if t.type == "function"],
        messages,
        {i.call_id or "": _text(i.output) for i in body.input if i.type == "function_call_output"},
        body.client_metadata,
    )


def answer(text: str, calls: Sequence[ToolCall], usage: Usage) -> str:
    """A whole HTTP response. With `end_turn` false, the CLI asks again even if it gets no call."""
    content = [{"type": "output_text", "text": text}]
    items: list[object] = [{"type": "message", "role": "assistant", "content": content}]
    items += [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in calls
    ]
    counts = {
        "input_tokens": usage.prompt_tokens,
        "output_tokens": usage.generated_tokens,
        "total_tokens": usage.prompt_tokens + usage.generated_tokens,
    }
    events = [
        _event("response.created", response={"id": "pat"}),
        *(_event("response.output_item.done", item=item) for item in items),
        _event("response.completed", response={"id": "pat", "usage": counts, "end_turn": False}),
    ]
    return _http("200 OK", "text/event-stream", "".join(events))


def refusal(reason: str) -> str:
    return _http("400 Bad Request", "application/json", json.dumps({"error": {"message": reason}}))


def _text(content: str | list[_CliText] | None) -> str:
    if isinstance(content, list):
        return "\n\n".join(part.text for part in content if part.text)
    return content or ""


def _event(kind: str, **fields: object) -> str:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _http(status: str, kind: str, body: str) -> str:
    headers = f"Content-Type: {kind}\r\nContent-Length: {len(body)}\r\nConnection: close"
    return f"HTTP/1.1 {status}\r\n{headers}\r\n\r\n{body}"
