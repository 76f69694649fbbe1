"""The body of a request to the Chat Completions API."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pat_tui.domain.inference.chat import ChatRequest, Message, ToolSpec
from pat_tui.domain.inference.model import Api, Sampling
from pat_tui.serving.api import history


@dataclass(frozen=True)
class ApiProfile:
    """What one server accepts in a request, and under which names."""

    model: str
    sampling: Sampling
    native_tools: bool = True
    # Qwen's template drops all earlier reasoning at each user message, which spoils the cache.
    # So where the template allows it, pat's notes to the agent go in the tool role.
    notes_as_tool: bool = False
    api: Api = "chat"
    limit_field: str = "max_tokens"
    reasoning_fields: tuple[str, ...] = ("reasoning_content",)  # for sending earlier reasoning back
    demands_reasoning: bool = False  # whether it wants that field even when it is empty
    refused: frozenset[str] = frozenset()  # parameters to leave out
    repairs: frozenset[history.Repair] = frozenset()  # of the history
    budget_field: str | None = None  # its name for a budget of reasoning tokens, if it takes one
    template_variables: Mapping[str, str] = field(default_factory=dict)  # for llama-server

    def accepted(self, parameters: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in parameters.items() if name not in self.refused}


def chat_body(request: ChatRequest, profile: ApiProfile) -> dict[str, Any]:
    model = request.model
    body: dict[str, Any] = {
        "model": model.name if model else profile.model,
        "messages": _messages(request.messages, profile),
        profile.limit_field: request.max_tokens,
        "seed": request.seed,
        "stream": True,
        "stream_options": {"include_usage": True},
        **(model or profile).sampling.model_dump(exclude_none=True),
    }
    if model and (budget := model.reasoning_budget(request.max_tokens)) is not None:
        body |= _budget(profile.budget_field, budget, model.reasoning_message)
    if profile.template_variables:
        body["chat_template_kwargs"] = dict(profile.template_variables)
    if request.tools:
        body["tools"] = [{"type": "function", "function": function(tool)} for tool in request.tools]
    if request.schema:
        schema = {"name": "action", "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    return profile.accepted(body)


def with_repair(
    profile: ApiProfile, body: Mapping[str, Any], words: str
) -> tuple[ApiProfile, str] | None:
    """A profile that repairs the history which was refused in these `words`, and its change."""
    repair = history.find_repair(body.get("messages", []), words)
    if not repair or repair in profile.repairs:
        return None
    return replace(profile, repairs=profile.repairs | {repair}), repair.change


def function(tool: ToolSpec) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def _budget(name: str | None, tokens: int, message: str) -> dict[str, Any]:
    match name:
        case None:
            return {}
        case "custom_params":
            return {name: {"thinking_budget": tokens}}
        case "reasoning_budget_tokens":
            # At 0, llama-server takes the prompt's newline after <think> for the message's first
            # token. A space before a word always begins a token, and templates end reasoning with
            # a newline, so the next prompt has the very tokens that the server has cached.
            return {name: max(1, tokens), "reasoning_budget_message": f" {message}\n"}
        case _:
            return {name: tokens}


def _messages(messages: Sequence[Message], profile: ApiProfile) -> list[dict[str, Any]]:
    sent: list[dict[str, Any]] = []
    for message in messages:
        entry = _message(message, profile)
        if entry["role"] == "user" and sent and sent[-1]["role"] == "user":
            sent[-1]["content"] += (
                f"\n\n{message.content}"  # some templates want roles to alternate
            )
        else:
            sent.append(entry)
    return history.repaired(list(history.with_unique_ids(sent)), profile.repairs)


def _message(message: Message, profile: ApiProfile) -> dict[str, Any]:
    entry: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.role == "note":
        entry["role"] = "tool" if profile.notes_as_tool else "user"
    if entry["role"] == "tool":
        entry["tool_call_id"] = message.call_id or history.NOTE_ID
    if message.reasoning or (profile.demands_reasoning and message.role == "assistant"):
        entry |= profile.accepted(dict.fromkeys(profile.reasoning_fields, message.reasoning))
    if message.calls:
        entry["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": history.tool_name(call.name), "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return entry
