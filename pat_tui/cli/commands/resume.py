"""pat resume"""

import shlex
from pathlib import Path
from typing import Any

import click

from pat_tui.cli.options import shared
from pat_tui.domain.errors import PatError


@click.command("resume")
@shared.run_argument
@shared.model_option(help="Where the run's weights are, if they have moved.")
@click.option(
    "--task",
    "tasks",
    type=click.Path(exists=True, path_type=Path),
    metavar="FOLDER",
    multiple=True,
    help="Where the run's task is, if it has moved. Repeat it for a sweep's tasks.",
)
@shared.session_options
def command(run: Path, model: str | None, tasks: tuple[Path, ...], **given: Any) -> None:
    """Continue a run or a sweep after a stop, a spent wall time or cap, a crash or a reboot."""
    from pat_tui.cli.event_loop import run_async
    from pat_tui.cli.launch import launch
    from pat_tui.cli.output.status import show_ending, wait_if_stopping
    from pat_tui.engine.planning.resume import plan_resume
    from pat_tui.store.experiment import find
    from pat_tui.store.queries.summaries import summarize

    mode, folder = shared.take_mode(given), find(run)
    wait_if_stopping(folder)
    if folder.has_engine():
        name = shlex.quote(str(folder.path))
        fix = f"See it with `pat watch {name}`."
        if summarize(folder).state == "paused":
            fix = f"End its pause with `pat ctl {name} resume`."
        raise PatError(f"an engine is already running {folder.path}", fix)
    if (sweep := folder.parent_sweep) and sweep.has_engine():
        raise PatError(
            f"{folder.path.name} is a cell of a sweep that is running",
            f"Resume {shlex.quote(str(sweep.path))} once it has ended or been stopped.",
        )
    options = shared.take_machine_options(given, use_environment=False)
    if plan := run_async(plan_resume(folder, options, model, tasks, given["wall_time"])):
        launch(folder.path, plan, mode, given["dollars"], resume=True)
    else:
        show_ending(folder)
