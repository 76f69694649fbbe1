"""Choosing a server's ApiProfile: at first by its provider, and then by what it refuses."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.model import Sampling
from pat_tui.domain.inference.serving import Provider
from pat_tui.serving.api.chat_request import ApiProfile, with_repair
from pat_tui.serving.api.errors import ServerError, TemplateFailed
from pat_tui.serving.api.history import NOTE_ID

# The providers that take a budget of reasoning tokens, and the parameter that holds it.
BUDGET_FIELDS: dict[Provider, str] = {
    "llama-server": "reasoning_budget_tokens",
    "vLLM": "thinking_token_budget",
    "SGLang": "custom_params",
}

# Each parameter that holds a setting, and that setting's name in ModelSpec.chosen.
_SETTINGS = {
    **{name: name for name in Sampling.model_fields},
    **dict.fromkeys(BUDGET_FIELDS.values(), "reasoning_tokens"),
    "effort": "reasoning_effort",
}
# Other parameters that can be left out. The order matters, since `reasoning.summary` names two.
_OPTIONAL = (
    *("seed", "stream_options", "reasoning_content", "prompt_cache_key"),
    *("summary", "reasoning", "include"),
)
# Ollama and chat templates have their own words for the effort.
_EFFORT = re.compile(r"reasoning (effort|value)|not support thinking", re.IGNORECASE)
# After these words, a name is one that the model wrote.
_ABOUT_CALL = re.compile(
    r"(function|tool) name|unknown (function|tool)|tool.call arg", re.IGNORECASE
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
    profile: ApiProfile, body: Mapping[str, Any], error: ServerError, model: ModelSpec
) -> tuple[ApiProfile, str] | None:
    """A profile that avoids this refusal, and its change in words. No change is made twice.

    Raises PatError if it would have to leave out a setting that the user chose.
    """
    reason = f"{error.param} {error.words}"
    if profile.api == "chat" and error.status in (400, 404) and "v1/responses" in reason:
        return replace(profile, api="responses"), "uses the Responses API"
    if error.status not in (400, 422) and not isinstance(error, TemplateFailed):
        return None
    if "max_tokens" in body and "max_completion_tokens" in reason:
        limit = "max_completion_tokens"
        return replace(profile, limit_field=limit), f"sends {limit}"
    if "passed back" in reason:
        change = replace(profile, demands_reasoning=True), "always sends reasoning_content"
        return None if profile.demands_reasoning else change
    if name := _to_leave_out(body, error, model):
        return replace(profile, refused=profile.refused | {name}), f"leaves out {name}"
    if repaired := with_repair(profile, body, reason):
        return repaired
    has_notes = any(each.get("tool_call_id") == NOTE_ID for each in body.get("messages", ()))
    if has_notes and re.search("tool|role", reason, re.IGNORECASE):
        return replace(profile, notes_as_tool=False), "sends its notes as the user's"
    return None


def _to_leave_out(body: Mapping[str, Any], error: ServerError, model: ModelSpec) -> str | None:
    """The refused parameter. Of two settings that clash, it is one that the user did not choose."""
    words = _EFFORT.sub("reasoning_effort effort", _ABOUT_CALL.split(error.words)[0])
    fields = (field for message in body.get("messages", ()) for field in message)
    sent = {*body, *body.get("reasoning", ()), *fields}
    named = sent.intersection(re.findall(r"\w+", f"{error.param} {words}"))
    named = named.intersection(re.findall(r"\w+", error.param)) or named
    names = [name for name in _SETTINGS if name in named]
    if not names:
        names = [name for name in _OPTIONAL if name in named][:1]
        if names == ["reasoning"] and "effort" in sent:  # it holds the effort, which must go first
            names = ["effort"]
    unchosen = [name for name in names if _SETTINGS.get(name) not in model.chosen]
    if names and not unchosen:
        setting = _SETTINGS[names[0]]
        value = getattr(model.sampling, setting, model.reasoning_tokens)
        raise PatError(
            f"the server refuses {setting.replace('_', '-')}={value}, which you chose: {error}",
            "Start a new run with another value, or with none.",
        )
    return next(iter(unchosen), None)
