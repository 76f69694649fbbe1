"""Giving a command: asking for what it lacks, asking again if it is final, and sending it."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import reduce
from operator import add

from textual.app import App

from pat_tui.control.sending import deliver
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.steering import STEERING_COST, Action, Command, DesiredState
from pat_tui.domain.text import cut_middle, one_line, plain
from pat_tui.ui.overview.leaderboard import Leaderboard, standings
from pat_tui.ui.run.poller import Follower
from pat_tui.ui.widgets.dialogs import Form, Picker, Question

_LONGEST_ANSWER = 600


class Steering:
    """Keys, clicks and the palette all end here. Its methods wait for dialogs, so need a worker."""

    def __init__(self, app: App[object], follower: Follower) -> None:
        self._app = app
        self._reader = follower.reader
        self._follower = follower

    async def order(self, action: Action, target: str | None, *, ask: bool = True) -> bool:
        """Whether the run took the command. Either way, the user has been told."""
        return await tell(self._app, self._give(Command(action=action, target=target), ask))

    async def _give(self, draft: Command, ask: bool) -> str | None:
        desired = await asyncio.to_thread(self._reader.desired)
        command = await self._complete(draft, desired)
        if command is None or (
            desired.changes(command) and ask and not await self._confirm(command)
        ):
            return None
        return await deliver(self._reader, command)

    async def _complete(self, command: Command, desired: DesiredState) -> Command | None:
        def having(**fields: str) -> Command:
            filled = command.model_copy(update=fields)
            desired.changes(filled)
            return filled

        target = command.target
        match command.action:
            case "move" | "reallocate":
                return await self._pick_team(command, desired)
            case "post":
                form = Form(
                    f"Post to {target}",
                    "It is marked as the operator's, and cannot be taken back.",
                    lambda title, body: having(title=title, body=body),
                    line="Title",
                    body="Body",
                )
            case "exclude":
                form = Form(
                    f"Exclude {target}",
                    "Reports leave the team out, and show your reason.",
                    lambda reason, _: having(reason=reason),
                    line="Reason",
                )
            case _:
                return command
        return await self._app.push_screen_wait(form)

    async def _pick_team(self, command: Command, desired: DesiredState) -> Command | None:
        """Offers the other teams that can still take something, best first."""
        target = str(command.target)
        if command.action == "move":
            title = f"Move {target} to which team?"
            detail = "It takes its context, workspace and budget. Its posts and scores stay."
        else:
            title = f"Who gets the budget of {target}?"
            detail = f"{target} stops, and the team that you choose shares what is left."
        own = desired.team_of.get(target, target)
        open_to = {desired.team_of[agent] for agent in desired.unstopped(None)}
        if command.action == "move":
            open_to |= set(desired.teams) - set(desired.team_of.values())  # an emptied team
        rows = [row for row in standings(self._follower.latest) if row.team.id in open_to - {own}]
        if not rows:
            raise BadInput("no other team is still working")
        desired.changes(command.model_copy(update={"to": rows[0].team.id}))  # refuse before asking
        picker = Picker(title, detail, Leaderboard(self._reader.spec), rows)
        chosen = await self._app.push_screen_wait(picker)
        return command.model_copy(update={"to": chosen.team.id}) if chosen else None

    async def _confirm(self, command: Command) -> bool:
        target, final = command.target, "This cannot be undone."
        match command.action:
            case "stop" if target is None:
                detail = "Every agent stops. All is kept, and `pat resume` continues the run."
            case "stop":
                detail = f"Its score stands. It forfeits {self._unspent(target)}.\n{final}"
            case "reallocate":
                detail = f"{target} stops, and {command.to} gets {self._unspent(target)}.\n{final}"
            case "exclude":
                detail = f"Reports will leave it out, and say: {command.reason}\n{final}"
            case _ if command.steers and self._reader.spec.cell:
                detail = final
            case _:
                return True
        if command.steers and self._reader.spec.cell:  # a sweep is run for its statistics
            detail += f"\n{STEERING_COST}"
        title = one_line(str(command).partition(":")[0], 60).capitalize()
        question = Question(f"{title}?", detail, {"n": "Cancel", "y": title})
        return await self._app.push_screen_wait(question) == "y"

    def _unspent(self, target: str | None) -> str:
        teams = self._follower.latest.status.teams
        left = [a.remaining for team in teams for a in team.agents if target in (team.id, a.id)]
        return (str(reduce(add, left)) if left else "") or "nothing"


async def tell(app: App[object], sending: Awaitable[str | None]) -> bool:
    """Shows what became of a command, and returns whether it was taken."""
    try:
        if answer := await sending:
            app.notify(_shown(answer), markup=False)
    except PatError as error:
        app.notify(_shown(str(error)), title="Not done", severity="error", timeout=12, markup=False)
        return False
    return bool(answer)


async def agrees_to_quit(app: App[object], noun: str, stop: Callable[[], Awaitable[bool]]) -> bool:
    question = Question(
        "Quit the console?",
        f"The {noun} can go on without it. Come back with `pat watch`.",
        {"l": "Leave it going", "s": f"Stop the {noun}"},
    )
    choice = await app.push_screen_wait(question)
    # After a failed stop, quitting would leave a run going that its owner takes for ended.
    return choice == "l" or (choice == "s" and await stop())


def _shown(text: str) -> str:
    return plain(cut_middle(text, _LONGEST_ANSWER))
