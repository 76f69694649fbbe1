"""pat resume"""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pat_tui.cli.commands.machine.completion import complete_model
from pat_tui.cli.options.shared import TEXT, run_argument, session_options, take_machine_options
from pat_tui.cli.output.terminal import choose_mode
from pat_tui.domain.errors import PatError

if TYPE_CHECKING:
    from pat_tui.store.experiment import ExperimentFolder


@click.command("resume")
@run_argument
@click.option(
    "--model",
    type=TEXT,
    shell_complete=complete_model,
    help="Where the run's weights are, if they have moved.",
)
@click.option(
    "--task",
    "tasks",
    type=click.Path(exists=True, path_type=Path),
    metavar="FOLDER",
    multiple=True,
    help="Where the run's task is, if it has moved. Repeat it for a sweep's tasks.",
)
@session_options
def command(
    run: Path,
    model: str | None,
    tasks: tuple[Path, ...],
    wall_time: float | None,
    dollars: float | None,
    headless: bool,
    detach: bool,
    **given: Any,
) -> None:
    """Continue a run or a sweep after a stop, a spent wall time or cap, a crash or a reboot."""
    from pat_tui.cli.launch import launch
    from pat_tui.cli.output.ending import show_ending, wait_if_stopping
    from pat_tui.engine.planning.resume import TaskSearch
    from pat_tui.engine.planning.sweeps import plan_remaining_work
    from pat_tui.engine.run.driver import Job
    from pat_tui.store.experiment import find

    mode = choose_mode(headless=headless, detach=detach)
    folder, options = find(run), take_machine_options(given, resuming=True)
    wait_if_stopping(folder)
    _refuse_live(folder)
    search = TaskSearch(folder.path, [task.absolute() for task in tasks])
    if plan := plan_remaining_work(folder, options, model, wall_time, search):
        launch(Job(folder=folder.path, plan=plan, resuming=True), mode, dollars)
    else:
        show_ending(folder)


def _refuse_live(folder: ExperimentFolder) -> None:
    from pat_tui.store.queries.summaries import summarize

    if folder.has_engine():
        name = shlex.quote(str(folder.path))
        raise PatError(
            f"an engine is already running {folder.path}",
            f"End its pause with `pat ctl {name} resume`."
            if summarize(folder).state == "paused"
            else f"See it with `pat watch {name}`.",
        )
    if (sweep := folder.parent_sweep) and sweep.has_engine():
        raise PatError(
            f"{folder.path.name} is a cell of a sweep that is running",
            f"Resume {shlex.quote(str(folder.path.parent))} once it has ended or been stopped.",
        )
