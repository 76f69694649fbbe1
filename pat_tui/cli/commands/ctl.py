"""pat ctl"""

from pathlib import Path

import click
from click import Argument, Option

from pat_tui.cli.options.shared import TEXT, Parsed, run_argument
from pat_tui.domain.text import well_formed

_NAME = Parsed("NAME", lambda text: well_formed(text).strip().lower())
_TARGET = Argument(["target"], type=_NAME, required=False, metavar="[TEAM|AGENT]")
_AGENT = Argument(["target"], type=_NAME, metavar="AGENT")
_TEAM = Argument(["target"], type=_NAME, metavar="TEAM")
_NEW_TEAM = Argument(["to"], type=_NAME, metavar="TEAM")
_YES = Option(["--yes", "-y"], is_flag=True, help="Do not ask first.")


class _ActionGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] in self.commands and self.commands.keys().isdisjoint(args[1:2]):
            raise click.UsageError(f"name the run first: pat ctl RUN {args[0]} ...", ctx)
        return super().parse_args(ctx, args)


@click.group("ctl", cls=_ActionGroup)
@run_argument
def command(run: Path) -> None:
    """Steer RUN. Commands apply between turns, and are harmless to repeat.

    In a sweep, name a cell as CELL, and its teams and agents as CELL/t1 and CELL/a1.
    """


def _action(name: str, summary: str, *params: click.Parameter, **settings: bool) -> None:
    """Adds a subcommand. Its parameters, apart from --yes, are named for fields of `Command`."""

    @command.command(name, help=summary, params=list(params), context_settings=settings)
    @click.pass_context
    def action(ctx: click.Context, /, yes: bool = False, **fields: str | None) -> None:
        from pat_tui.cli.steering import send
        from pat_tui.domain.experiment.steering import Command

        assert ctx.parent is not None
        send(ctx.parent.params["run"], Command.model_validate({"action": name, **fields}), yes)


_action("pause", "Pause the run, a team or an agent.", _TARGET)
_action("resume", "End a pause.", _TARGET)
_action("stop", "Stop the run (resumably), or a team or an agent (for good).", _TARGET, _YES)
_action("move", "Move an agent, with its context, workspace and budget.", _AGENT, _NEW_TEAM, _YES)
_action(
    "reallocate",
    "Stop a team, and give its unspent budget to another.",
    _TEAM,
    Option(["--to"], type=_NAME, required=True, help="The team that gets the budget."),
    _YES,
)
_action(
    "post",
    "Post to a team's forum, as the operator.",
    _TEAM,
    Argument(["title"], type=TEXT),
    Argument(["body"], type=TEXT),
    Option(["--yes"], is_flag=True, help="Do not ask first."),  # -y could be in a body
    ignore_unknown_options=True,  # a body may start with a dash
)
_action(
    "exclude",
    "Mark a team to be left out of statistics. Works on an ended run too.",
    _TEAM,
    Option(["--reason"], type=TEXT, required=True, help="Shown wherever the team is left out."),
    _YES,
)
