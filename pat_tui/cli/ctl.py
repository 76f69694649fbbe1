"""pat ctl"""

import asyncio
from pathlib import Path

import click

from pat_tui.cli.options import TEXT, Parsed, run_argument
from pat_tui.cli.terminal import confirm, is_interactive, show
from pat_tui.control.sending import deliver, deliver_to_sweep
from pat_tui.domain.errors import BadInput, PatError, suggest
from pat_tui.domain.steering import STEERING_COST, Command
from pat_tui.domain.text import well_formed
from pat_tui.host.progress import say
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.store.sweeps import SweepFolder, find

_FINAL = ("stop", "reallocate", "exclude")

_NAME = Parsed("NAME", lambda text: well_formed(text).strip().lower())
_target = click.argument("target", type=_NAME, required=False, metavar="[TEAM|AGENT]")
_team = click.argument("team", type=_NAME)
_yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")


class _Actions(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] in self.commands and self.commands.keys().isdisjoint(args[1:2]):
            raise click.UsageError(f"name the run first: pat ctl RUN {args[0]} ...", ctx)
        return super().parse_args(ctx, args)


@click.group("ctl", cls=_Actions)
@run_argument
def command(run: Path) -> None:
    """Steer RUN. Commands apply between turns, and are harmless to repeat.

    In a sweep, name a cell as CELL, and its teams and agents as CELL/t1 and CELL/a1.
    """


@command.command()
@_target
def pause(target: str | None) -> None:
    """Pause the run, a team or an agent."""
    _send(Command(action="pause", target=target))


@command.command()
@_target
def resume(target: str | None) -> None:
    """End a pause."""
    _send(Command(action="resume", target=target))


@command.command()
@_target
@_yes
def stop(target: str | None, yes: bool) -> None:
    """Stop the run (resumably), or a team or an agent (for good)."""
    _send(Command(action="stop", target=target), yes)


@command.command()
@click.argument("agent", type=_NAME)
@_team
@_yes
def move(agent: str, team: str, yes: bool) -> None:
    """Move an agent, with its context, workspace and budget."""
    _send(Command(action="move", target=agent, to=team), yes)


@command.command()
@_team
@click.option("--to", type=_NAME, required=True, help="The team that gets the budget.")
@_yes
def reallocate(team: str, to: str, yes: bool) -> None:
    """Stop a team, and give its unspent budget to another."""
    _send(Command(action="reallocate", target=team, to=to), yes)


@command.command(context_settings={"ignore_unknown_options": True})  # a body may start with a dash
@_team
@click.argument("title", type=TEXT)
@click.argument("body", type=TEXT)
@click.option("--yes", is_flag=True, help="Do not ask first.")  # -y could be in a body
def post(team: str, title: str, body: str, yes: bool) -> None:
    """Post to a team's forum, as the operator."""
    _send(Command(action="post", target=team, title=title, body=body), yes)


@command.command()
@_team
@click.option("--reason", type=TEXT, required=True, help="Shown wherever the team is left out.")
@_yes
def exclude(team: str, reason: str, yes: bool) -> None:
    """Mark a team to be left out of statistics. Works on an ended run too."""
    _send(Command(action="exclude", target=team, reason=reason), yes)


def _send(order: Command, yes: bool = False) -> None:
    parent = click.get_current_context().parent
    assert parent is not None
    folder = find(parent.params["run"])
    if isinstance(folder, RunFolder):
        _send_to_run(folder, order, yes)
    elif order.target:
        _send_to_run(*_within(folder, order), yes)
    else:
        show(asyncio.run(deliver_to_sweep(folder, order)))
        if order.action == "stop":
            folder.wait_for_engine()


def _within(sweep: SweepFolder, order: Command) -> tuple[RunFolder, Command]:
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
        changes = reader.roster().changes(order)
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
