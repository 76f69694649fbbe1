"""pat status"""

from dataclasses import asdict
from pathlib import Path

import click

from pat_tui.cli.options import json_option, optional_run
from pat_tui.cli.summary import show_standing
from pat_tui.cli.terminal import show, show_json
from pat_tui.store.folder import find_run
from pat_tui.store.reader import Reader


@click.command("status")
@optional_run
@json_option
def command(run: Path | None, as_json: bool) -> None:
    """Show where RUN stands, or the latest run."""
    with Reader(find_run(run)) as reader:
        status = reader.status()
    if as_json:
        show_json(asdict(status))
        return
    show(f"Run: {status.run}")
    show_standing(status, reader.spec)
    if status.error:
        show(f"It failed because {status.error}")
