"""How to address a server: at first by its make, and then by what it refuses."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.model import Sampling
from pat_tui.domain.inference.serving import Provider
from pat_tui.serving.api.chat_request import ApiProfile
from pat_tui.serving.api.errors import ServerError

# The makes that take a budget of reasoning tokens, and the parameter that holds it.
BUDGET_FIELDS: dict[Provider, str] = {
    "llama-server": "reasoning_budget_tokens",
    "vLLM": "thinking_token_budget",
    "SGLang": "custom_params",
}

# What a turn can do without. In order, since `reasoning.summary` names both.
_OPTIONAL = (
    *Sampling.model_fields,
    *("seed", "stream_options", "reasoning_content", "prompt_cache_key"),
    "thinking_token_budget",
    *("summary", "effort", "reasoning", "include"),
)


def first_profile(make: Provider, model: ModelSpec) -> ApiProfile:
    profile = ApiProfile(
        model.name, model.sampling, api=model.api, budget_field=BUDGET_FIELDS.get(make)
    )
    # Unlike llama-server, these cannot be asked what their template does with a note.
    qwen = make in ("vLLM", "SGLang", "Ollama") and "qwen" in model.name.lower()
    match make:
        case "OpenAI":
            return replace(profile, limit_field="max_completion_tokens", reasoning_fields=())
        case "DeepSeek":
            return replace(profile, demands_reasoning=True)
        case "Ollama":
            return replace(profile, notes_as_tool=qwen, reasoning_fields=("reasoning",))
        case "vLLM":  # which renamed the field
            fields = ("reasoning", "reasoning_content")
            return replace(profile, notes_as_tool=qwen, reasoning_fields=fields)
        case _:
            return replace(profile, notes_as_tool=qwen)


def lesson(
    profile: ApiProfile, body: Mapping[str, Any], fault: ServerError
) -> tuple[ApiProfile, str] | None:
    """Manners that avoid this refusal, and what they change. Each can be learnt only once."""
    # A validation error goes on to quote the request, in which any word may stand.
    said = fault.param + " " + re.split(r"""['"]input['"]:""", str(fault))[0]
    messages = body.get("messages", ())
    if profile.api == "chat" and fault.status in (400, 404) and "v1/responses" in said:
        return replace(profile, api="responses"), "uses the Responses API"
    if fault.status not in (400, 422):
        return None
    if "max_tokens" in body and "max_completion_tokens" in said:
        limit = "max_completion_tokens"
        return replace(profile, limit_field=limit), f"sends {limit}"
    if "passed back" in said and not profile.demands_reasoning:
        return replace(profile, demands_reasoning=True), "always sends reasoning_content"
    sent = {*body, *body.get("reasoning", ()), *(field for each in messages for field in each)}
    for name in _OPTIONAL:
        if name in sent and re.search(rf"\b{name}\b", said) and "passed back" not in said:
            return replace(profile, refused=profile.refused | {name}), f"leaves out {name}"
    noted = any(message.get("tool_call_id") == "note" for message in messages)
    if noted and re.search("tool|role", said, re.IGNORECASE):
        return replace(profile, notes_as_tool=False), "sends its notes as the user's"
    return None
