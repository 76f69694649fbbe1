"""pat run"""

from pathlib import Path
from typing import Any

import click

from pat_tui.cli.options.shared import (
    as_run_options,
    run_options,
    take_machine_options,
    take_mode,
    task_argument,
)
from pat_tui.cli.output.terminal import confirm


@click.command("run")
@task_argument
@run_options
def command(**given: Any) -> None:
    """Start a run on TASK: a bundled task's name, or a folder."""
    start(**given)


def start(out: Path | None, **given: Any) -> None:
    from pat_tui.cli.event_loop import run_async
    from pat_tui.cli.launch import launch
    from pat_tui.domain.experiment.plan import Plan
    from pat_tui.engine.planning.runs import plan_run
    from pat_tui.store.folder import check_unused, new_folder

    mode, machine = take_mode(given), take_machine_options(given)
    if out:
        check_unused(out)
    spec = run_async(plan_run(as_run_options(given, machine), confirm))
    with new_folder(out, spec.task.settings.name, [spec.task]) as folder:
        launch(folder, Plan.of_run(spec), mode, spec.dollars)
