"""Holding a run's reasoning settings to what its template and its server can honour."""

import asyncio
from collections.abc import Sequence

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.grid import CellOptions
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.reasoning import default_budget
from pat_tui.domain.inference.serving import LocalServing, RemoteServing
from pat_tui.host.progress import say
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp.probes import check_effort, date_warning
from pat_tui.serving.llamacpp.template import has_effort, has_reasoning, template_of
from pat_tui.serving.remote.compat import BUDGET_FIELDS
from pat_tui.serving.remote.endpoints import Endpoint


def settle_reasoning(
    models: list[ModelSpec], serving: LocalServing | RemoteServing
) -> list[ModelSpec]:
    """Of runs that share their servers. On pat's own, every reasoning model gets a budget."""
    if isinstance(serving, LocalServing):
        template = template_of(models[0], serving.weights)
        for model in models:
            _check_template(model, template)
        return [_with_budget(model) for model in models] if has_reasoning(template) else models
    for model in models:
        _check_make(model, serving)
    if serving.make == "SGLang" and any(model.reasoning_tokens is not None for model in models):
        say("SGLang keeps to --reasoning-tokens only if it was given --enable-strict-thinking.")
    if serving.make == "llama-server":
        for warning in asyncio.run(_ask_llama_server(models, serving)):
            say(f"WARNING: {warning}")
    return models


def keep_unlimited(asked: Plan, stored: Plan, cells: Sequence[CellOptions]) -> Plan:
    """A sweep that began before pat had defaults for reasoning is extended without them."""
    unlimited = {
        (cell.stage, model.hash): model
        for cell in stored.cells
        if (model := cell.spec.model).hash and model.reasoning_tokens is None
    }
    given = {c.name: (c.options.reasoning_effort, c.options.reasoning_tokens) for c in cells}

    def kept(cell: CellPlan) -> CellPlan:
        new = cell.spec.model
        old = unlimited.get((cell.stage, new.hash or ""))
        if not old or new.reasoning_tokens is None or given[cell.name] != (None, None):
            return cell
        effort = {"reasoning_effort": old.sampling.reasoning_effort}
        changes = {"reasoning_tokens": None, "sampling": new.sampling.model_copy(update=effort)}
        spec = cell.spec.model_copy(update={"model": new.model_copy(update=changes)})
        return cell.model_copy(update={"spec": spec})

    return asked.model_copy(update={"cells": tuple(map(kept, asked.cells))})


def _with_budget(model: ModelSpec) -> ModelSpec:
    if model.reasoning_tokens is not None:
        return model
    return model.model_copy(update={"reasoning_tokens": default_budget(model.reply_tokens)})


def _check_template(model: ModelSpec, template: str) -> None:
    """Whether it takes a certain level shows only when a server renders it."""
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


def _check_make(model: ModelSpec, serving: RemoteServing) -> None:
    takes_budget = serving.make in BUDGET_FIELDS and model.api == "chat"
    if model.reasoning_tokens is not None and not takes_budget:
        raise BadInput(
            f"pat knows no way to give {serving.url} a budget of reasoning tokens",
            "Use --reasoning-effort in place of --reasoning-tokens, which needs the chat API of "
            f"one of {', '.join(BUDGET_FIELDS)}.",
        )


async def _ask_llama_server(models: list[ModelSpec], serving: RemoteServing) -> list[str]:
    """Returns its warnings."""
    async with Endpoint(1, serving.urls[0], 1, serving.timeout) as server:
        try:
            props = await server.ask("/props")
            template = props.get("chat_template_tool_use") or props["chat_template"]
        except (ServerError, AttributeError, LookupError):  # a router has no one template
            return []
        warnings = [await date_warning(server, models[0], str(template))]
        for model in models:
            _check_template(model, str(template))
            warnings.append(await check_effort(server, model))
    return list(dict.fromkeys(filter(None, warnings)))
