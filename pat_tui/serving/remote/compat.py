"""Choosing a server's ApiProfile: at first by its provider, and then by what it refuses."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.model import Sampling
from pat_tui.domain.inference.serving import Provider
from pat_tui.serving.api.chat_request import ApiProfile
from pat_tui.serving.api.errors import ServerError

# The providers that take a budget of reasoning tokens, and the parameter that holds it.
BUDGET_FIELDS: dict[Provider, str] = {
    "llama-server": "reasoning_budget_tokens",
    "vLLM": "thinking_token_budget",
    "SGLang": "custom_params",
}

# Parameters that can be left out. The order matters, since `reasoning.summary` names two.
_OPTIONAL = (
    *Sampling.model_fields,
    *("seed", "stream_options", "reasoning_content", "prompt_cache_key"),
    "thinking_token_budget",
    *("summary", "effort", "reasoning", "include"),
)


def initial_profile(provider: Provider, model: ModelSpec) -> ApiProfile:
    profile = ApiProfile(
        model.name, model.sampling, api=model.api, budget_field=BUDGET_FIELDS.get(provider)
    )
    # Unlike llama-server, these cannot be asked what their template does with a note.
    qwen = provider in ("vLLM", "SGLang", "Ollama") and "qwen" in model.name.lower()
    match provider:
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


def adapt_profile(
    profile: ApiProfile, body: Mapping[str, Any], error: ServerError
) -> tuple[ApiProfile, str] | None:
    """A profile that avoids this refusal, and its change in words. No change is made twice."""
    # A validation error goes on to quote the request, in which any word may stand.
    reason = error.param + " " + re.split(r"""['"]input['"]:""", str(error))[0]
    messages = body.get("messages", ())
    if profile.api == "chat" and error.status in (400, 404) and "v1/responses" in reason:
        return replace(profile, api="responses"), "uses the Responses API"
    if error.status not in (400, 422):
        return None
    if "max_tokens" in body and "max_completion_tokens" in reason:
        limit = "max_completion_tokens"
        return replace(profile, limit_field=limit), f"sends {limit}"
    if "passed back" in reason and not profile.demands_reasoning:
        return replace(profile, demands_reasoning=True), "always sends reasoning_content"
    sent = {*body, *body.get("reasoning", ()), *(field for each in messages for field in each)}
    for name in _OPTIONAL:
        if name in sent and re.search(rf"\b{name}\b", reason) and "passed back" not in reason:
            return replace(profile, refused=profile.refused | {name}), f"leaves out {name}"
    has_notes = any(message.get("tool_call_id") == "note" for message in messages)
    if has_notes and re.search("tool|role", reason, re.IGNORECASE):
        return replace(profile, notes_as_tool=False), "sends its notes as the user's"
    return None
