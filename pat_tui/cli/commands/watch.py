"""pat watch"""

from pathlib import Path

import click

from pat_tui.cli.options.shared import optional_run
from pat_tui.cli.output.terminal import is_interactive, show, show_table
from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import format_duration, format_score


@click.command("watch")
@optional_run
def command(run: Path | None) -> None:
    """Open the console on a run or a sweep, live or ended. With no RUN, list them."""
    from pat_tui.cli.console import open_console
    from pat_tui.cli.output.status import show_ending
    from pat_tui.store.experiment import find

    folder = find(run) if run else None
    if is_interactive():
        if last := open_console(folder):
            show_ending(last)
    elif folder:
        raise BadInput("the console needs a terminal", "Use `pat status` here.")
    else:
        _list_runs()


def _list_runs() -> None:
    from pat_tui.store.experiment import ExperimentFolder
    from pat_tui.store.folder import all_folders
    from pat_tui.store.queries.summaries import summarize

    rows = []
    for path in all_folders():
        run = summarize(ExperimentFolder(path))
        used, time = f"{run.budget_used:.0%}", format_duration(int(run.seconds))
        rows.append(
            (path, run.state or "unreadable", format_score(run.best), used, time, run.about)
        )
    if rows:
        show_table([("Run", "State", "Best", "Budget", "Time", "About"), *rows])
    else:
        show("There is no run yet. Start one with `pat demo` or `pat run TASK`.")
