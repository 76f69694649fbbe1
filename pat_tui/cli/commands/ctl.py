"""pat ctl"""

from pathlib import Path

import click

from pat_tui.cli.options.shared import TEXT, Parsed, run_argument
from pat_tui.domain.text import well_formed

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
    _send(action="pause", target=target)


@command.command()
@_target
def resume(target: str | None) -> None:
    """End a pause."""
    _send(action="resume", target=target)


@command.command()
@_target
@_yes
def stop(target: str | None, yes: bool) -> None:
    """Stop the run (resumably), or a team or an agent (for good)."""
    _send(action="stop", target=target, yes=yes)


@command.command()
@click.argument("agent", type=_NAME)
@_team
@_yes
def move(agent: str, team: str, yes: bool) -> None:
    """Move an agent, with its context, workspace and budget."""
    _send(action="move", target=agent, to=team, yes=yes)


@command.command()
@_team
@click.option("--to", type=_NAME, required=True, help="The team that gets the budget.")
@_yes
def reallocate(team: str, to: str, yes: bool) -> None:
    """Stop a team, and give its unspent budget to another."""
    _send(action="reallocate", target=team, to=to, yes=yes)


@command.command(context_settings={"ignore_unknown_options": True})  # a body may start with a dash
@_team
@click.argument("title", type=TEXT)
@click.argument("body", type=TEXT)
@click.option("--yes", is_flag=True, help="Do not ask first.")  # -y could be in a body
def post(team: str, title: str, body: str, yes: bool) -> None:
    """Post to a team's forum, as the operator."""
    _send(action="post", target=team, title=title, body=body, yes=yes)


@command.command()
@_team
@click.option("--reason", type=TEXT, required=True, help="Shown wherever the team is left out.")
@_yes
def exclude(team: str, reason: str, yes: bool) -> None:
    """Mark a team to be left out of statistics. Works on an ended run too."""
    _send(action="exclude", target=team, reason=reason, yes=yes)


def _send(yes: bool = False, **fields: str | None) -> None:
    from pat_tui.cli.ordering import send
    from pat_tui.domain.experiment.steering import Command

    parent = click.get_current_context().parent
    assert parent is not None
    send(parent.params["run"], Command.model_validate(fields), yes)
