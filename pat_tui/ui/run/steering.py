"""The dialogs that complete a command to a run, and confirm one that cannot be undone."""

import asyncio
from collections.abc import Callable
from functools import reduce
from operator import add
from typing import Any

from textual.app import App

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.experiment.steering import STEERING_COST, Command, DesiredState
from pat_tui.domain.text import one_line
from pat_tui.domain.units import parse_count, parse_duration
from pat_tui.ui.panes.leaderboard import Leaderboard, leaderboard_rows
from pat_tui.ui.run.poller import RunPoller
from pat_tui.ui.widgets.dialogs import Form, Picker, Question

_UNITS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "tokens": ("tokens", parse_count),
    "turns": ("turns", parse_count),
    "seconds": ("working time", parse_duration),
}


class CommandDialogs:
    """Its methods wait for dialogs, so they must run in a Textual worker."""

    def __init__(self, app: App[object], poller: RunPoller) -> None:
        self._app = app
        self._poller = poller

    async def ask(self, draft: Command) -> Command | None:
        """The command to send, or None if the user cancels. Raises BadInput if it is invalid."""
        desired = await asyncio.to_thread(self._poller.reader.desired)
        command = await self._complete(draft, desired)
        if command and desired.changes(command) and not await self._confirm(command):
            return None
        return command

    async def _complete(self, draft: Command, desired: DesiredState) -> Command | None:
        match draft.action:
            case "move" | "reallocate":
                return await self._pick_team(draft, desired)
            case "post":
                form = Form(
                    f"Post to {draft.target}",
                    "It is marked as the operator's, and cannot be taken back.",
                    lambda title, body: _validated(draft, desired, title=title, body=body),
                    line="Title",
                    body="Body",
                )
            case "exclude":
                form = Form(
                    f"Exclude {draft.target}",
                    "Reports leave the team out, and show your reason.",
                    lambda reason, _: _validated(draft, desired, reason=reason),
                    line="Reason",
                )
            case "grant":
                return await self._ask_amount(draft, desired)
            case _:
                return draft
        return await self._app.push_screen_wait(form)

    async def _ask_amount(self, draft: Command, desired: DesiredState) -> Command | None:
        budget = self._poller.reader.spec.budget
        units = [unit for unit in _UNITS if getattr(budget, unit) is not None]

        def parse(text: str, _: str) -> Command:
            parts = text.split(",") if len(units) > 1 else [text]
            try:
                amounts = {u: _UNITS[u][1](part) for u, part in zip(units, parts, strict=False)}
            except ValueError as error:
                raise BadInput(str(error)) from None
            return _validated(draft, desired, amount=Budget(**amounts))

        detail = f"Each agent gets this much more. It began with {budget}."
        names = ", ".join(_UNITS[unit][0] for unit in units)
        return await self._app.push_screen_wait(
            Form(f"Grant to {draft.target}", detail, parse, line=names.capitalize())
        )

    async def _pick_team(self, draft: Command, desired: DesiredState) -> Command | None:
        """Offers the other teams that can still take the agent or the budget, best first."""
        target = str(draft.target)
        teams = {desired.team_of[agent] for agent in desired.unstopped(None)}
        if draft.action == "move":
            title = f"Move {target} to which team?"
            detail = "It takes its context, workspace and budget. Its posts and scores stay."
            teams |= set(desired.teams) - set(desired.team_of.values())  # those with no agents
        else:
            title = f"Who gets the budget of {target}?"
            detail = f"{target} stops, and the team that you choose shares what is left."
        teams.discard(desired.team_of.get(target, target))
        rows = [row for row in leaderboard_rows(self._poller.latest) if row.team.id in teams]
        if not rows:
            raise BadInput("no other team is still working")
        _validated(draft, desired, to=rows[0].team.id)  # refuse a bad target before asking
        table = Leaderboard(self._poller.reader.spec)
        table.set_rows(rows)
        chosen = await self._app.push_screen_wait(Picker(title, detail, table))
        return _validated(draft, desired, to=chosen.team.id) if chosen else None

    async def _confirm(self, command: Command) -> bool:
        target, final = command.target, "This cannot be undone."
        biases_sweep = command.steers and self._poller.reader.spec.cell
        match command.action:
            case "stop" if target is None:
                detail = "Every agent stops. All is kept, and `pat resume` continues the run."
            case "stop":
                detail = f"Its score stands. It forfeits {self._unspent(target)}.\n{final}"
            case "reallocate":
                detail = f"{target} stops, and {command.to} gets {self._unspent(target)}.\n{final}"
            case "exclude":
                detail = f"Reports will leave it out, and say: {command.reason}\n{final}"
            case "fork":
                detail = f"Its copy gets a new grant of {self._unspent(target)}.\n{final}"
            case "add-team":
                detail = f"Each of its agents gets {self._poller.reader.spec.budget}.\n{final}"
            case _ if biases_sweep:
                detail = final
            case _:
                return True
        if biases_sweep:
            detail += f"\n{STEERING_COST}"
        title = one_line(str(command).partition(":")[0], 60).capitalize()
        question = Question(f"{title}?", detail, {"n": "Cancel", "y": title})
        return await self._app.push_screen_wait(question) == "y"

    def _unspent(self, target: str | None) -> str:
        teams = self._poller.latest.status.teams
        left = [a.remaining for team in teams for a in team.agents if target in (team.id, a.id)]
        return (str(reduce(add, left)) if left else "") or "nothing"


def _validated(draft: Command, desired: DesiredState, **fields: object) -> Command:
    """The draft with the fields filled in. Raises BadInput if the run would refuse it."""
    command = draft.model_copy(update=fields)
    desired.changes(command)
    return command
