"""Sending a `pat ctl` command to a run or a sweep, after asking if it cannot be undone."""

import asyncio
from pathlib import Path

from pat_tui.cli.output.terminal import confirm, is_interactive, show
from pat_tui.control.sending import deliver, deliver_to_sweep
from pat_tui.domain.errors import BadInput, PatError, suggest
from pat_tui.domain.experiment.steering import STEERING_COST, Command
from pat_tui.host.progress import say
from pat_tui.store.experiment import ExperimentFolder, find
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader

_FINAL = ("stop", "reallocate", "exclude")


def send(run: Path, order: Command, yes: bool) -> None:
    folder = find(run)
    if not folder.is_sweep:
        _send_to_run(RunFolder(folder.path), order, yes)
    elif order.target:
        _send_to_run(*_within(folder, order), yes)
    else:
        show(asyncio.run(deliver_to_sweep(folder, order)))
        if order.action == "stop":
            folder.wait_for_engine()


def _within(sweep: ExperimentFolder, order: Command) -> tuple[RunFolder, Command]:
    """The cell that the command names, and the command as that cell knows it."""
    runs = {run.path.name: run for run in sweep.runs()}
    cell, _, target = str(order.target).partition("/")
    if cell not in runs:
        raise BadInput(
            f"this sweep has no cell {cell}", f"Write CELL or CELL/TEAM. {suggest(cell, runs)}"
        )
    to = order.to and order.to.removeprefix(f"{cell}/")
    if to and "/" in to:
        raise BadInput("agents and budgets stay in their cell", f"Name a team of {cell}.")
    return runs[cell], order.model_copy(update={"target": target or None, "to": to})


def _send_to_run(run: RunFolder, order: Command, yes: bool) -> None:
    with Reader(run) as reader:
        stops_run = order.action == "stop" and order.target is None
        changes = reader.desired().changes(order)
        first = changes and not any(entry.command.steers for entry in reader.interventions())
        if first and order.steers and run.has_engine():
            say(STEERING_COST)
        # A sweep is run for its statistics, which any steering cuts short for good.
        final = order.action in _FINAL or (order.steers and reader.spec.cell is not None)
        asking = final and changes and not (yes or stops_run) and is_interactive()
        if asking and not confirm(f"This cannot be undone: {order}. Go on?"):
            raise PatError("nothing was changed")
        if stops_run and not run.has_engine():
            show(f"Nothing to do: the run is {reader.status().state}.")
            return
        show(asyncio.run(deliver(reader, order)))
        if stops_run:
            run.wait_for_engine()
