"""Planning for a server that pat does not start: what it serves, and whether that will do."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from pat_tui.catalog.presets import find_preset
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.model import DEFAULT_CONTEXT, HostedPreset
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.host.key import VARIABLE, api_key
from pat_tui.host.progress import say
from pat_tui.serving.remote.discovery import NotServed, ServerInfo, survey
from pat_tui.serving.remote.remote_pool import server_url

_TIMEOUT = 90.0
# These are silent while they queue a request, while a model thinks, or while it writes a call.
_LONG_TIMEOUT, _SLOW_TO_SPEAK = 600.0, ("DeepSeek", "OpenAI", "Ollama")


@dataclass(frozen=True)
class Served:
    name: str
    context: int
    preset: HostedPreset | None


def hosted_preset(options: RunOptions) -> HostedPreset | None:
    preset = find_preset(options.model) if options.model else None
    return preset if isinstance(preset, HostedPreset) else None


def plan_remote(runs: Sequence[RunOptions], agents: int) -> tuple[list[Served], RemoteServing]:
    machine, lead = runs[0].machine, hosted_preset(runs[0])
    url = server_url(machine.server or (lead.server.url if lead else ""))
    timeout = machine.server_timeout or (lead and lead.server.timeout)
    offers: dict[str | None, ServerInfo] = {}
    models = []
    for run in runs:
        preset = hosted_preset(run)
        name = (preset.server.model or preset.name) if preset else run.model
        if name not in offers:
            offers[name] = asyncio.run(survey(url.split(","), name, timeout or _TIMEOUT))
        offer = offers[name]
        usual = [size for size in (offer.context, preset and preset.context) if size]
        context = run.context or min(usual, default=DEFAULT_CONTEXT)
        _check_context(offer, context)
        models.append(Served(offer.name, context, preset))
    for preset in {one.preset.name: one.preset for one in models if one.preset}.values():
        if preset.prices and preset.prices.lapsed(date.today()) and not runs[0].prices:
            say(
                f"WARNING: the prices of {preset.name} held until {preset.prices.until}, and may "
                "have risen. --dollars and reports rely on them; give today's with --prices."
            )
    if offer.listed and len(offers) > 1 and len({each.listed for each in offers.values()}) == 1:
        raise BadInput(
            f"at {url}, every one of those models would be {offer.listed}",
            "Vary the server instead: --vary server=URL,URL.",
        )
    return models, RemoteServing(
        url=url,
        listed=offer.listed,
        make=offer.make,
        slots=machine.slots or min(agents, offer.slots or limits.SLOTS),
        kv_tokens=offer.kv_tokens,
        timeout=timeout or (_LONG_TIMEOUT if offer.make in _SLOW_TO_SPEAK else _TIMEOUT),
    )


def replan_remote(spec: RunSpec, stored: RemoteServing, options: MachineOptions) -> RemoteServing:
    url = server_url(options.server or stored.url)
    timeout = options.server_timeout or stored.timeout
    name = stored.listed or spec.model.name
    gone = BadInput(
        f"{url} does not serve {name}, which the run began with",
        "Serve it under that name, or start a new run.",
    )
    try:
        offer = asyncio.run(survey(url.split(","), name, timeout))
    except NotServed:
        raise gone from None
    if stored.listed and offer.listed != stored.listed:
        raise gone
    _check_context(offer, spec.model.context)
    slots = options.slots or stored.slots
    return RemoteServing(
        url=url,
        listed=stored.listed,
        make=offer.make,
        slots=slots,
        kv_tokens=offer.kv_tokens,
        timeout=timeout,
    )


def check_one_key(runs: Sequence[RunOptions]) -> None:
    """The user has not typed a preset's address, and may not see where the key would go."""
    presets = [hosted_preset(run) for run in runs if not run.machine.server]
    urls = sorted({server_url(preset.server.url) for preset in presets if preset})
    if len(urls) > 1 and api_key():
        raise BadInput(
            f"this would send one {VARIABLE} to both {urls[0]} and {urls[1]}",
            "Make a sweep for each, with its own key. `pat report` reads them together.",
        )


def _check_context(offer: ServerInfo, context: int) -> None:
    if offer.make == "Ollama" and offer.context and context > offer.context:
        raise BadInput(
            f"Ollama gives {offer.name} {offer.context:,} tokens, and cuts longer prompts silently",
            f"Start it with OLLAMA_CONTEXT_LENGTH={context}, or lower --context.",
        )
