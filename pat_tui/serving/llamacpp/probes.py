"""Testing, at start-up, what a llama-server and its model's template support."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Protocol

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import ChatRequest, Message
from pat_tui.serving.api.chat_request import ApiProfile, chat_body
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp.server import Server
from pat_tui.serving.llamacpp.template import date_variables, has_reasoning
from pat_tui.serving.remote.compat import BUDGET_FIELDS

_TEXTS = (
    "The river had risen overnight, and by morning the lower fields and the old mill road were",
    "def area(radius): return 3.14159 * radius ** 2  # the area of a circle, used by tests below",
    "Quarterly sales rose by 12 percent, while costs in the northern region fell for a third year",
)
_LENGTH = 72  # the faulty builds make no checkpoint in a prompt of under 64 tokens
_TOLERANCE = 1e-3


class LlamaApi(Protocol):
    async def ask(self, path: str, body: Mapping[str, object] | None = None) -> Any: ...


async def find_profile(server: LlamaApi, model: ModelSpec) -> ApiProfile:
    """Finds out whether the template renders tool calls, and takes notes in the tool role."""
    props = await server.ask("/props")
    caps = props.get("chat_template_caps", {})
    native = bool(caps.get("supports_tools") and caps.get("supports_tool_calls"))
    template = str(props.get("chat_template_tool_use") or props.get("chat_template"))
    profile = ApiProfile(
        model.name,
        model.sampling,
        native_tools=native,
        budget_field=BUDGET_FIELDS["llama-server"],
        template_variables=date_variables(template, datetime.now().astimezone()),
    )
    if native:
        with_notes = replace(profile, notes_as_tool=True)
        chat = [Message("user", "a"), Message("assistant", "b"), Message("note", "Carry on.")]
        body = chat_body(ChatRequest(chat, 1, 0), with_notes) | {"stream": False}
        # Some templates refuse a tool message that answers no call.
        if "Carry on." in (await _prompt(server, **body) or ""):
            return with_notes
    return profile


async def check_effort(server: LlamaApi, model: ModelSpec) -> str | None:
    """Raises BadInput if the template refuses the level. Returns a warning if it ignores it."""
    if not (effort := model.sampling.reasoning_effort) or not (usual := await _prompt(server)):
        return None
    props = await server.ask("/props")
    levels = props.get("chat_template_caps", {}).get("reasoning_effort_levels") or ()
    known = f"Its levels are {', '.join(map(str, levels))}." if levels else "See its model card."
    if (prompt := await _prompt(server, reasoning_effort=effort)) is None:
        raise BadInput(
            f"the chat template of {model.name} refuses --reasoning-effort {effort}", known
        )
    if effort == "none":
        if prompt == usual and has_reasoning(str(props.get("chat_template"))):
            return (
                f"--reasoning-effort none changes nothing in the prompt of {model.name}, which may "
                "reason all the same. --reasoning-tokens 0 cuts that short."
            )
    elif prompt == await _prompt(server, reasoning_effort="unknown"):
        return (
            f"The chat template of {model.name} treats --reasoning-effort {effort} like any "
            f"unknown word, so the model reasons at its usual level. {known}"
        )
    return None


async def date_warning(server: LlamaApi, model: ModelSpec, template: str) -> str | None:
    """Warns if a remote server's template calls strftime_now, which no request can override."""
    if "strftime_now" not in template or "macro strftime_now" in template:
        return None
    # With text in the function's place, the template fails if it makes the call.
    variables = {**date_variables(template, datetime.now().astimezone()), "strftime_now": "text"}
    if await _prompt(server, chat_template_kwargs=variables) or not await _prompt(server):
        return None
    return (
        f"The chat template of {model.name} reads the server's clock, so at midnight every agent's "
        "context is evaluated again. To avoid that, start llama-server with --chat-template-file "
        "and a copy that has a fixed date in place of strftime_now."
    )


async def _prompt(server: LlamaApi, **parameters: object) -> str | None:
    """The rendered prompt of a short conversation. None if the template refuses it."""
    body = {"messages": [{"role": "user", "content": "a"}], **parameters}
    try:
        return str((await server.ask("/apply-template", body))["prompt"])
    except (ServerError, LookupError, TypeError):
        return None


async def restores_cleanly(server: Server, folder: Path) -> bool:
    """Whether a restored context is free of the slot's previous occupant.

    Some builds keep the old occupant's checkpoints, and a hybrid model then rolls back into them.
    Both trials do the same arithmetic, so they agree closely on any device unless that happens.
    """
    tokens, *others = [(await server.tokens(text * 6))[:_LENGTH] for text in _TEXTS]
    name, trials = "probe.slot", []
    try:
        await server.evaluate(0, tokens)
        await server.save(0, name)
        for other in others:
            await server.erase(0)
            await server.evaluate(0, other)
            await server.restore(0, name)
            answer = await server.evaluate(0, tokens[:-2] + tokens[2:5], n_predict=1, n_probs=5)
            likeliest = answer["completion_probabilities"][0]["top_logprobs"]
            trials.append([token["logprob"] for token in likeliest])
        await server.erase(0)
    except (ServerError, LookupError):
        return False
    finally:
        (folder / name).unlink(missing_ok=True)
    return all(abs(first - second) < _TOLERANCE for first, second in zip(*trials, strict=True))
