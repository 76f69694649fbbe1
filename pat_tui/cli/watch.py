"""pat watch"""

from pathlib import Path

import click

from pat_tui.cli.options import optional_run
from pat_tui.cli.terminal import is_interactive
from pat_tui.domain.errors import BadInput


@click.command("watch")
@optional_run
def command(run: Path | None) -> None:
    """Open the console on RUN, live or ended."""
    from pat_tui.cli.launch import open_console, report
    from pat_tui.store.folder import find_run

    folder = find_run(run)
    if not is_interactive():
        raise BadInput("the console needs a terminal", "Use `pat status` here.")
    if last := open_console(folder):
        report(last)
