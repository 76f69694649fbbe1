"""pat model"""

from datetime import date
from typing import Any

import click

from pat_tui.cli.options import shared
from pat_tui.cli.options.completion import complete_model
from pat_tui.cli.options.shared import Parsed, count
from pat_tui.cli.output.terminal import show, show_table
from pat_tui.domain import limits
from pat_tui.domain.units import GIB, MIB, format_size, parse_size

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

    rows = [("Preset", "Size", "Context", "Here", "")]
    for preset in presets().values():
        size, here = format_size(preset.size), "yes" if is_fetched(preset.source) else "no"
        rows.append((preset.name, size, f"{preset.context:,}", here, preset.description))
    show_table(rows)
    show()
    hosted_rows = [("Hosted preset", "Server", "Input / cached / output", "")]
    for hosted in hosted_presets().values():
        rates = ""
        if prices := hosted.prices:
            word = "lapsed" if prices.lapsed(date.today()) else "until" if prices.until else "as of"
            rates = f"{prices.rates} ({word} {prices.until or prices.date})"
        hosted_rows.append((hosted.name, hosted.server.url, rates, hosted.description))
    show_table(hosted_rows)
    show(f"\nThe best that fits this machine is {offered_preset(visible_gpus()).name}.")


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
@shared.context_option
@click.option("--agents", type=count(limits.AGENTS), default=100, help="Agents in all. [100]")
@shared.kv_type_option
@shared.gpus_option
@shared.json_option
def fit(as_json: bool, **given: Any) -> None:
    """Show how MODEL would be placed: its replicas, slots and KV cache. Starts nothing."""
    from pat_tui.cli.output.serving import show_fit, show_fit_json
    from pat_tui.engine.planning.fit import fit_model

    machine = shared.take_machine_options(given)
    (show_fit_json if as_json else show_fit)(fit_model(machine, **given))
