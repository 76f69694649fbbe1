"""pat export"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from pat_tui.cli.options import run_argument
from pat_tui.cli.terminal import show
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import plural
from pat_tui.host.folders import remove_tree
from pat_tui.store.folder import RunFolder
from pat_tui.store.sweeps import SweepFolder, find


@click.command("export")
@run_argument
@click.option(
    "--format",
    "kind",
    type=click.Choice(["csv", "jsonl", "atif", "best"], case_sensitive=False),
    required=True,
    help="A row for each team; every record; a trajectory for each agent; the winning files.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A new file or folder. [csv, jsonl: standard output; atif, best: RUN/export/FORMAT]",
)
def command(run: Path, kind: str, out: Path | None) -> None:
    """Write out a run or a sweep, live or ended."""
    from pat_tui.export.atif import write_trajectories
    from pat_tui.export.lines import write_lines
    from pat_tui.export.winners import write_winner

    source = find(run)
    if kind == "csv":
        from pat_tui.export.table import write_table

        with _text_file(out) as file:
            write_table(source, file)
    elif kind == "jsonl":
        with _text_file(out) as file:
            write_lines(source.runs(), file)
    elif kind == "atif":
        _fill(source, out, kind, write_trajectories, "trajectory file", "no agent has taken a turn")
    else:
        _fill(source, out, kind, write_winner, "winning submission", "no submission is valid")


@contextmanager
def _text_file(out: Path | None) -> Iterator[TextIO]:
    if out is None:
        yield sys.stdout
        return
    if os.path.lexists(out):
        raise BadInput(f"{out} already exists", "Choose another --out; pat never overwrites one.")
    with out.open("x", encoding="utf-8", newline="") as file:
        try:
            yield file
        except BaseException:
            out.unlink()  # half a file would pass for a whole one
            raise
    show(f"Wrote {out}")


def _fill(
    source: RunFolder | SweepFolder,
    out: Path | None,
    kind: str,
    write: Callable[[RunFolder, Path], int],
    noun: str,
    why_none: str,
) -> None:
    """A sweep gets a folder for each cell."""
    if out is None:
        remove_tree(out := source.path / "export" / kind)
    elif os.path.lexists(out) and (not out.is_dir() or any(out.iterdir())):
        raise BadInput(f"{out} is not an empty folder", "Choose another --out.")
    count = sum(write(run, out / run.path.relative_to(source.path)) for run in source.runs())
    if not count:
        raise PatError(f"there is nothing to export: {why_none}", "`pat status` shows the run.")
    show(f"Wrote {plural(count, noun)} to {out}")
