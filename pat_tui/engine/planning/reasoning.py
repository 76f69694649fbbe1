"""Checking a run's reasoning settings against what its chat template and its server support."""

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.reasoning import default_budget
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.host.progress import say
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp.probes import check_effort, date_warning
from pat_tui.serving.llamacpp.template import has_effort, has_reasoning
from pat_tui.serving.remote.compat import BUDGET_FIELDS
from pat_tui.serving.remote.endpoints import Endpoint


def with_reasoning_budget(model: ModelSpec, template: str) -> ModelSpec:
    """Checks a model that pat serves itself, and gives it a budget if it reasons and has none."""
    _check_template(model, template)
    if model.reasoning_tokens is not None or not has_reasoning(template):
        return model
    return model.model_copy(update={"reasoning_tokens": default_budget(model.reply_tokens)})


async def check_remote_reasoning(models: list[ModelSpec], serving: RemoteServing) -> None:
    """Refuses or warns of the settings that a server which pat does not start would ignore."""
    budgeted = [model for model in models if model.reasoning_tokens is not None]
    if any(serving.make not in BUDGET_FIELDS or model.api != "chat" for model in budgeted):
        raise BadInput(
            f"pat knows no way to give {serving.url} a budget of reasoning tokens",
            "Use --reasoning-effort in place of --reasoning-tokens, which needs the chat API of "
            f"one of {', '.join(BUDGET_FIELDS)}.",
        )
    if serving.make == "SGLang" and budgeted:
        say("SGLang keeps to --reasoning-tokens only if it was given --enable-strict-thinking.")
    if serving.make == "llama-server":
        await _check_llama_server(models, serving)


async def _check_llama_server(models: list[ModelSpec], serving: RemoteServing) -> None:
    async with Endpoint(1, serving.urls[0], 1, serving.timeout) as server:
        try:
            props = await server.ask("/props")
            template = str(props.get("chat_template_tool_use") or props["chat_template"])
        except (ServerError, AttributeError, LookupError):  # a router has no single template
            return
        warnings = [await date_warning(server, models[0], template)]
        for model in models:
            _check_template(model, template)
            warnings.append(await check_effort(server, model))
    for warning in dict.fromkeys(filter(None, warnings)):
        say(f"WARNING: {warning}")


def _check_template(model: ModelSpec, template: str) -> None:
    """The level of effort itself is not checked here, since only a server can render a template."""
    effort, reasons = model.sampling.reasoning_effort, has_reasoning(template)
    if model.reasoning_tokens is not None and not reasons:
        raise BadInput(
            f"the chat template of {model.name} has no reasoning for --reasoning-tokens to limit",
            "Leave it out, or use a model that reasons, such as smollm3-3b.",
        )
    if effort not in (None, "none") and not has_effort(template):
        raise BadInput(
            f"the chat template of {model.name} has no levels of effort, such as {effort}",
            "Use --reasoning-tokens to limit its reasoning, or --reasoning-effort none for none."
            if reasons
            else "Leave out --reasoning-effort: this model does not reason.",
        )
