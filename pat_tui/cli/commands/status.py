"""pat status"""

from dataclasses import asdict
from pathlib import Path

import click

from pat_tui.cli.options.shared import json_option, optional_run
from pat_tui.cli.output.terminal import show, show_json
from pat_tui.domain.units import plural


@click.command("status")
@optional_run
@json_option
def command(run: Path | None, as_json: bool) -> None:
    """Show where a run or a sweep stands, or the latest one."""
    from pat_tui.cli.output.summary import show_standing
    from pat_tui.cli.output.sweep_summary import show_sweep_standing
    from pat_tui.store.queries.summaries import read_sweep_status
    from pat_tui.store.reader import Reader
    from pat_tui.store.sweeps import SweepFolder, find

    folder = find(run)
    if isinstance(folder, SweepFolder):
        sweep = read_sweep_status(folder)
        if as_json:
            show_json(asdict(sweep))
        else:
            show(f"Sweep: {sweep.sweep}")
            _show_pending(sum(cell.pending_tokens for cell in sweep.cells))
            show_sweep_standing(sweep)
        return
    with Reader(folder) as reader:
        status = reader.status()
    if as_json:
        show_json(asdict(status))
        return
    show(f"Run: {status.run}")
    _show_pending(status.pending_tokens)
    show_standing(status, reader.spec)
    if status.error and not status.live:  # a live run's is why it waits, which is shown above
        show(f"It failed because {status.error}")


def _show_pending(tokens: int) -> None:
    if tokens:
        show(f"Generating: about {plural(tokens, 'token')} so far, in replies that have not ended")
