"""pat watch"""

from __future__ import annotations

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from pat_tui.cli.options.shared import optional_run
from pat_tui.cli.output.terminal import is_interactive, show, show_table
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import format_duration, format_score
from pat_tui.ui.tuning import tune

if TYPE_CHECKING:
    from pat_tui.store.folder import RunFolder
    from pat_tui.store.sweeps import SweepFolder


@click.command("watch")
@optional_run
def command(run: Path | None) -> None:
    """Open the console on a run or a sweep, live or ended. With no RUN, list them."""
    from pat_tui.store.sweeps import find

    folder = find(run) if run else None
    if is_interactive():
        if last := open_console(folder):
            from pat_tui.cli.launch import show_ending  # it imports the engine, which takes a while

            show_ending(last)
    elif folder:
        raise BadInput("the console needs a terminal", "Use `pat status` here.")
    else:
        _list_runs()


def open_console(run: RunFolder | SweepFolder | None) -> RunFolder | SweepFolder | None:
    """Returns the run that was open at the end."""
    tune()
    from pat_tui.ui.app import Console

    console = Console(run)
    gc.freeze()  # what has been imported need never be searched for garbage
    console.run()
    if console.return_code:
        raise PatError("the console failed", "The run is untouched; `pat status` shows it.")
    return console.run_open


def _list_runs() -> None:
    from pat_tui.store.folder import all_folders
    from pat_tui.store.queries.summaries import summarize
    from pat_tui.store.sweeps import run_or_sweep

    rows = [
        (
            str(row.run.path),
            row.state or "unreadable",
            format_score(row.best),
            f"{row.budget_used:.0%}",
            format_duration(int(row.seconds)),
            row.about,
        )
        for row in map(summarize, map(run_or_sweep, all_folders()))
    ]
    if rows:
        show_table([("Run", "State", "Best", "Budget", "Time", "About"), *rows])
    else:
        show("There is no run yet. Start one with `pat demo` or `pat run TASK`.")
