"""pat resume"""

import shlex
from pathlib import Path
from typing import Any

import click

from pat_tui.cli.options import TEXT, run_argument, session_options, take_machine_options
from pat_tui.domain.errors import PatError


@click.command("resume")
@run_argument
@click.option("--model", type=TEXT, help="Where the run's weights are, if they have moved.")
@session_options
def command(
    run: Path,
    model: str | None,
    wall_time: float | None,
    headless: bool,
    detach: bool,
    **given: Any,
) -> None:
    """Continue RUN after a stop, the end of its wall time, a crash or a reboot."""
    from pat_tui.cli.launch import choose_mode, launch, report
    from pat_tui.engine.driver import Job
    from pat_tui.engine.resuming import plan_resume
    from pat_tui.store.folder import find_run
    from pat_tui.store.reader import Reader

    mode = choose_mode(headless=headless, detach=detach)
    folder = find_run(run)
    with Reader(folder) as reader:
        if reader.stopping():
            folder.wait_for_engine()
        status, spec = reader.status(), reader.spec
    if folder.has_engine():
        name = shlex.quote(str(folder.path))
        raise PatError(
            f"an engine is already running {folder.path}",
            f"End its pause with `pat ctl {name} resume`."
            if status.state == "paused"
            else f"See it with `pat watch {name}`.",
        )
    if status.state == "finished" and not any(not agent.remaining.empty for agent in status.lost):
        report(folder)
        return
    spec = plan_resume(spec, take_machine_options(given, resuming=True), model, wall_time)
    launch(Job(run=folder.path, spec=spec, new=False), mode)
