"""OpenAI's Responses API: the only one in which its newer models both reason and call tools."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from pat_tui.domain import limits
from pat_tui.domain.inference.chat import ChatRequest, Message, Reply, ToolCall, Usage
from pat_tui.serving.api.chat_request import ApiProfile
from pat_tui.serving.api.errors import ServerError, reported
from pat_tui.serving.api.stream import Count, EventStream, counted, joined

_SAMPLING = {"temperature", "top_p"}

Item = dict[str, Any]


@dataclass(frozen=True)
class Output:
    """A reply in the server's own items. They hold its reasoning, encrypted, and go back whole."""

    message: Message
    items: Sequence[Item]

    def stands_for(self, message: Message) -> bool:
        own = self.message
        ids = [[call.id for call in each.calls] for each in (own, message)]
        return message.role == own.role and message.content == own.content and ids[0] == ids[1]


def responses_body(
    request: ChatRequest, profile: ApiProfile, agent: str, outputs: Mapping[int, Output]
) -> dict[str, Any]:
    """`outputs` are by the place of the message that each stands for."""
    sampling = (request.model or profile).sampling
    effort = {"effort": sampling.reasoning_effort} if sampling.reasoning_effort else {}
    tools = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "strict": False,  # which would make every optional argument a required one
        }
        for tool in request.tools
    ]
    body = {
        "model": request.model.name if request.model else profile.model,
        "input": [
            item
            for place, message in enumerate(request.messages)
            for item in _items(message, outputs.get(place))
        ],
        "tools": tools,
        "max_output_tokens": max(request.max_tokens, limits.SHORTEST_REPLY),
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "reasoning": profile.accepted({"summary": "auto", **effort}),
        "prompt_cache_key": hashlib.sha256(agent.encode(errors="replace")).hexdigest()[:32],
        **sampling.model_dump(include=_SAMPLING, exclude_none=True),
    }
    return profile.accepted(body)


def _items(message: Message, output: Output | None) -> Sequence[Item]:
    if output and output.stands_for(message):
        return output.items
    if message.role == "tool":
        return [
            {"type": "function_call_output", "call_id": message.call_id, "output": message.content}
        ]
    role = "user" if message.role == "note" else message.role
    said = [{"role": role, "content": message.content}] if message.content else []
    return said + [
        {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments}
        for c in message.calls
    ]


class _Part(BaseModel):
    text: str = ""
    refusal: str = ""


class _Item(BaseModel):
    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    encrypted_content: str | None = None
    call_id: str = ""
    name: str = ""
    arguments: str = ""


class _Details(BaseModel):
    cached_tokens: Count = 0


class _Usage(BaseModel):
    input_tokens: Count = 0
    output_tokens: Count = 0
    input_tokens_details: _Details | None = None


class _Response(BaseModel):
    usage: _Usage | None = None
    error: object = None


class _Event(BaseModel):
    type: str = "error"
    item: Item | None = None
    response: _Response = _Response()
    error: object = None


class ResponseStream(EventStream):
    path = "/responses"

    def __init__(self) -> None:
        super().__init__()
        self._sent: list[Item] = []
        self._items: list[_Item] = []
        self._ending: _Event | None = None

    def output(self, reply: Reply) -> Output | None:
        """None if the API would refuse it: reasoning must be encrypted, and lead somewhere."""
        sealed = all(item.encrypted_content for item in self._of("reasoning"))
        whole = not reply.cut_off and self._items and self._items[-1].type != "reasoning"
        return Output(reply.message, self._sent) if sealed and whole else None

    def reply(self, request: ChatRequest, seconds: float) -> Reply:
        self.feed(b"\n")
        if not self._ending:
            raise ServerError("the reply ended early")
        said = [part for item in self._of("message") for part in item.content or ()]
        thought = [p for item in self._of("reasoning") for p in item.content or item.summary or ()]
        message = Message(
            "assistant",
            joined(part.text or part.refusal for part in said),
            joined(f"{part.text}\n\n" for part in thought).strip(),
            tuple(
                ToolCall(joined([item.call_id]), joined([item.name]), joined([item.arguments]))
                for item in self._of("function_call")
            ),
        )
        given = self._ending.response.usage or _Usage()
        cached = (given.input_tokens_details or _Details()).cached_tokens
        usage = Usage(given.input_tokens, cached, given.output_tokens)
        cut_off = self._ending.type == "response.incomplete"
        return counted(request, Reply(message, cut_off, usage, seconds))

    def _of(self, kind: str) -> list[_Item]:
        return [item for item in self._items if item.type == kind]

    def _take(self, event: object) -> None:
        told = _Event.model_validate(event)
        if told.type in ("error", "response.failed"):
            fault = reported(told.error or told.response.error or event)
            if isinstance(fault, ServerError):
                fault.free = fault.status in (402, 429) and not self._items
            raise fault
        if told.type.endswith(".delta"):
            self.pieces += 1
        elif told.type == "response.output_item.done" and told.item:
            self._items.append(_Item.model_validate(told.item))
            self._sent.append(told.item)
        elif told.type in ("response.completed", "response.incomplete"):
            self._ending, self.done = told, True
