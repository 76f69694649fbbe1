"""pat tune"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pat_tui.cli.options.shared import context_option, count, engine_options, model_option
from pat_tui.cli.output.terminal import confirm, show
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.text import one_line
from pat_tui.domain.units import plural

if TYPE_CHECKING:
    from pat_tui.engine.planning.tuning import Trial


@click.command("tune")
@model_option
@context_option
@click.option("--seconds", type=count(3600), default=15, help="Generating time of each trial. [15]")
@engine_options
def command(
    model: str | None,
    context: int | None,
    seconds: int,
    gpus: Sequence[int] | None,
    llama_server: Path | None,
) -> None:
    """Measure the likeliest ways to serve a model here, and keep the fastest for later runs.

    It takes a few minutes, and needs an idle machine.
    """
    from pat_tui.engine.planning.tuning import tune

    machine = MachineOptions(gpus=gpus, llama_server=llama_server)
    options = RunOptions("", model=model, context=context, machine=machine)
    best, file = tune(options, seconds, confirm, lambda trial: show(_line(trial)))
    show(f"\nKept:\n{_line(best)}")
    show(f"Runs of this model and context on these devices use it. To undo that, delete {file}")


def _line(trial: Trial) -> str:
    from pat_tui.cli.output.summary import cache_words

    tried = trial.candidate
    replicas = plural(tried.replicas, "replica")
    if trial.serving:
        replicas = " and ".join(replica.devices for replica in trial.serving.replicas)
    settings = cache_words(tried.kv_type, tried.split_mode, tried.speculation)
    words = f"{replicas}, up to {plural(tried.slots, 'slot')}, {settings}"
    if trial.speed:
        return f"{trial.speed.tokens_per_second:>8,.1f} tokens/s  {words}"
    reason = one_line(trial.failure.cause, 200) if trial.failure else "it generated nothing"
    return f"{'failed':>17}  {words}: {reason}"
