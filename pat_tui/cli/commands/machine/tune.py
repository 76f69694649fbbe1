"""pat tune"""

from typing import Any

import click

from pat_tui.cli.options.shared import context_option, count, engine_options, model_option
from pat_tui.cli.output.terminal import confirm, show
from pat_tui.domain.experiment.options import MachineOptions, RunOptions


@click.command("tune")
@model_option()
@context_option
@click.option("--seconds", type=count(3600), default=15, help="Generating time of each trial. [15]")
@engine_options
def command(model: str | None, context: int | None, seconds: int, **machine: Any) -> None:
    """Measure the likeliest ways to serve a model here, and keep the fastest for later runs.

    It takes a few minutes, and needs an idle machine.
    """
    from pat_tui.cli.event_loop import run_async
    from pat_tui.cli.output.serving import show_trial
    from pat_tui.engine.planning.tuning import tune

    options = RunOptions("", model=model, context=context, machine=MachineOptions(**machine))
    best, file = run_async(tune(options, seconds, confirm, show_trial))
    show("\nKept:")
    show_trial(best)
    show(f"Runs of this model and context on these devices use it. To undo that, delete {file}")
