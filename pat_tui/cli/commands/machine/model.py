"""pat model"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import date
from typing import TYPE_CHECKING

import click

from pat_tui.cli.commands.machine.completion import complete_model
from pat_tui.cli.options.shared import (
    Parsed,
    context_option,
    count,
    gpus_option,
    json_option,
    kv_type_option,
)
from pat_tui.cli.output.terminal import show, show_table
from pat_tui.domain import limits
from pat_tui.domain.experiment.options import KvType, MachineOptions
from pat_tui.domain.units import GIB, MIB, format_size, parse_size

if TYPE_CHECKING:
    from pat_tui.domain.inference.model import PriceList

_MOST_CARDS, _LARGEST_CARD = 16, 4096 * GIB  # llama.cpp takes no more cards


@click.group("model")
def command() -> None:
    """Work with models."""


@command.command("list")
def list_models() -> None:
    """List the presets."""
    from pat_tui.catalog.presets import hosted_presets, presets
    from pat_tui.engine.planning.models import offered_preset
    from pat_tui.host.hardware import visible_gpus
    from pat_tui.serving.weights.model_files import is_fetched

    rows = [
        (
            preset.name,
            format_size(preset.size),
            f"{preset.context:,}",
            "yes" if is_fetched(preset.source) else "no",
            preset.description,
        )
        for preset in presets().values()
    ]
    show_table([("Preset", "Size", "Context", "Here", ""), *rows])
    hosted = [
        (preset.name, preset.server.url, _prices(preset.prices), preset.description)
        for preset in hosted_presets().values()
    ]
    show()
    show_table([("Hosted preset", "Server", "Input / cached / output", ""), *hosted])
    show(f"\nThe best that fits this machine is {offered_preset(visible_gpus()).name}.")


def _prices(prices: PriceList | None) -> str:
    if not prices:
        return ""
    word = "lapsed" if prices.lapsed(date.today()) else "until" if prices.until else "as of"
    return f"{prices.rates} ({word} {prices.until or prices.date})"


@command.command()
@click.argument("model", shell_complete=complete_model)
def pull(model: str) -> None:
    """Download MODEL, a preset or OWNER/REPO:FILE.gguf, and print its path."""
    from pat_tui.engine.planning.models import model_source, obtain

    show(str(obtain(model_source(model)).path))


def _cards(text: str) -> tuple[int, ...]:
    cards = tuple(map(parse_size, text.split(",")))
    if len(cards) > _MOST_CARDS or not all(MIB <= card <= _LARGEST_CARD for card in cards):
        raise ValueError(f"give up to {_MOST_CARDS} sizes from 1MiB to 4TiB, such as 24GiB,24GiB")
    return cards


@command.command()
@click.argument("model", shell_complete=complete_model)
@click.option(
    "--cards",
    type=Parsed("24GiB,24GiB", _cards),
    help="The free memory of each NVIDIA card. [this machine's]",
)
@context_option
@click.option("--agents", type=count(limits.AGENTS), default=100, help="Agents in all. [100]")
@kv_type_option
@gpus_option
@json_option
def fit(
    model: str,
    cards: Sequence[int] | None,
    context: int | None,
    agents: int,
    kv_type: KvType | None,
    gpus: Sequence[int] | None,
    as_json: bool,
) -> None:
    """Show how MODEL would be placed: its replicas, slots and KV cache. Starts nothing."""
    from pat_tui.cli.output.fit_summary import fit_json, show_fit
    from pat_tui.engine.planning import fit

    found = fit.fit(model, cards, agents, context, MachineOptions(gpus=gpus, kv_type=kv_type))
    if as_json:
        show(fit_json(found))
    else:
        show_fit(found)
