"""The operator's commands, and the state of the run that they ask for."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from pydantic import Field

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.budget import Budget
from pat_tui.domain.settings import Settings

Action = Literal["pause", "resume", "stop", "move", "reallocate", "post", "exclude"]

STEERING_COST = (
    "Reports will read this run, and all that is compared with it, only as far as its slowest team "
    "has come by now."
)


class Command(Settings):
    """One with no `target` is for the whole run. One with a repeated `key` is ignored."""

    action: Action
    target: str | None = None
    to: str | None = None
    title: str | None = None
    body: str | None = None
    reason: str | None = None
    key: str = Field(default_factory=lambda: uuid4().hex, max_length=200)

    @property
    def steers(self) -> bool:
        """Whether an agent could notice it, so that later scores are no longer fair samples."""
        return self.action in ("stop", "move", "reallocate", "post") and self.target is not None

    def __str__(self) -> str:
        words = {
            "move": f"move {self.target} to {self.to}",
            "reallocate": f"reallocate {self.target} to {self.to}",
            "post": f"post to {self.target}: {self.title}",
            "exclude": f"exclude {self.target}: {self.reason}",
        }
        return words.get(self.action, f"{self.action} {self.target or 'the run'}")


@dataclass(frozen=True)
class Transfer:
    agent: str
    budget: Budget


class DesiredState:
    """The teams, pauses and stops that have been ordered. Agents comply between their turns.

    It is computed from the initial teams and the stored commands, so it survives any crash.
    """

    def __init__(
        self,
        teams: Mapping[str, str],
        commands: Iterable[Command] = (),
        *,
        forum: bool = True,
        managers: Container[str | None] = (),
    ) -> None:
        self.team_of = dict(teams)
        self.stops: dict[str, Command] = {}
        self.moves: dict[str, Command] = {}
        self.excluded: dict[str, str] = {}
        self._members: dict[str, list[str]] = {}
        for agent, team in teams.items():
            self._members.setdefault(team, []).append(agent)
        self.teams = list(self._members)
        self._solo = len(self.teams) == len(teams)
        self._forum = forum
        self._managers = managers
        self._paused: set[str | None] = set()
        for command in commands:
            self.apply(command)

    @property
    def run_paused(self) -> bool:
        return None in self._paused

    def is_paused(self, agent: str) -> bool:
        return not self._paused.isdisjoint((None, agent, self.team_of[agent]))

    def members(self, target: str | None) -> list[str]:
        """The agents of a team, the agent itself, or with None all of the run's agents."""
        if target is None:
            return list(self.team_of)
        return [target] if target in self.team_of else list(self._members.get(target, ()))

    def unstopped(self, target: str | None) -> list[str]:
        return [agent for agent in self.members(target) if agent not in self.stops]

    def changes(self, command: Command) -> bool:
        """Whether the command would change anything. Raises BadInput if it cannot be done."""
        target = command.target
        match command.action:
            case "pause" | "resume" | "stop":
                return self._changes_state(command)
            case "move":
                return self._changes_team(command)
            case "reallocate":
                return self._changes_budgets(command)
            case "post":
                self._require_forum(target)
                _check_post(command)
                return True
            case "exclude":
                self._require(target, self.teams, "team")
                if not (command.reason or "").strip():
                    raise BadInput("an exclusion needs a reason", "Give one; reports show it.")
                return self.excluded.get(str(target)) != command.reason

    def apply(self, command: Command) -> None:
        target = command.target
        if command.action == "pause":
            self._paused.add(target)
        elif command.action == "resume":
            self._paused.discard(target)
        elif command.action in ("stop", "reallocate") and target:
            self.stops |= dict.fromkeys(self.unstopped(target), command)
        elif command.action == "move" and target and command.to:
            self._members[self.team_of[target]].remove(target)
            self.team_of[target], self.moves[target] = command.to, command
            self._members[command.to] = [a for a, to in self.team_of.items() if to == command.to]
        elif command.action == "exclude" and target:
            self.excluded[target] = command.reason or ""

    def _changes_state(self, command: Command) -> bool:
        target = command.target
        if target is not None:
            self._require(target, [*self.teams, *self.team_of], "team or agent")
        if command.action == "stop":
            return target is None or bool(self.unstopped(target))
        if target is not None:
            self._require_unstopped(target)
        if command.action == "pause":
            return target not in self._paused
        team = self.team_of.get(target or "")
        if target not in self._paused and (team in self._paused or self.run_paused):
            whole = team if team and team in self._paused else "the run"
            raise BadInput(f"{target} is paused only because {whole} is", f"Resume {whole}.")
        return target in self._paused

    def _changes_team(self, command: Command) -> bool:
        agent = self._require(command.target, list(self.team_of), "agent")
        team = self._require_forum(command.to)
        if self.team_of[agent] == team:
            return False
        self._require_unstopped(agent)
        if agent in self._managers:
            raise BadInput(f"{agent} manages {self.team_of[agent]}", "Move another of its agents.")
        if self.members(team):
            self._require_unstopped(team)
        return True

    def _changes_budgets(self, command: Command) -> bool:
        giver = self._require(command.target, self.teams, "team")
        taker = self._require(command.to, self.teams, "team")
        if giver == taker:
            raise BadInput(f"{giver} cannot take its own budget", "Name another team with --to.")
        earlier = (self.stops.get(agent) for agent in self.members(giver))
        if not self.unstopped(giver) and any(stop and stop.to == taker for stop in earlier):
            return False
        self._require_unstopped(giver)
        self._require_unstopped(taker)
        return True

    def _require(self, name: str | None, known: Sequence[str], kind: str) -> str:
        if name is None or name not in known:
            raise BadInput(
                f"this run has no {kind} {name or 'of that name'}",
                f"Its teams are {_span(self.teams)}, and its agents {_span(list(self.team_of))}.",
            )
        return name

    def _require_forum(self, team: str | None) -> str:
        if self._solo:
            raise BadInput(
                "this run's agents work solo, with no teammates and no forum",
                "Use a run with --team-size 2 or more.",
            )
        if not self._forum:
            raise BadInput("this run's teams have no forum", "Use a run with --forum on.")
        return self._require(team, self.teams, "team")

    def _require_unstopped(self, target: str) -> None:
        if not self.unstopped(target):
            state = "has been stopped, which is final" if self.members(target) else "has no agents"
            raise BadInput(f"{target} {state}", "`pat status` shows who is still working.")


def _span(ids: Sequence[str]) -> str:
    """Describes ids as a range, or lists a few if there are gaps, as in a shard."""
    if int(ids[-1][1:]) == len(ids):
        return f"{ids[0]} to {ids[-1]}"
    return ", ".join(ids[:5]) + (" and more" if ids[5:] else "")


def _check_post(command: Command) -> None:
    if not 0 < len((command.title or "").strip()) <= limits.POST_TITLE:
        raise BadInput(f"a title has 1 to {limits.POST_TITLE} characters", "Change the title.")
    if len(command.body or "") > limits.POST_BODY:
        raise BadInput(f"a post has at most {limits.POST_BODY:,} characters", "Shorten it.")


def split(budget: Budget, received: Mapping[str, Budget]) -> list[Transfer]:
    """Splits a budget evenly. Leftover tokens and turns go to those who have `received` least."""
    count = len(received)

    def shares(amount: int | None, had: Mapping[str, int]) -> dict[str, int | None]:
        if amount is None:
            return dict.fromkeys(had)
        order = sorted(had, key=lambda agent: had[agent])
        return {agent: amount // count + (n < amount % count) for n, agent in enumerate(order)}

    tokens = shares(budget.tokens, {agent: had.tokens or 0 for agent, had in received.items()})
    turns = shares(budget.turns, {agent: had.turns or 0 for agent, had in received.items()})
    seconds = None if budget.seconds is None else budget.seconds / max(1, count)
    return [Transfer(agent, Budget(tokens[agent], turns[agent], seconds)) for agent in received]
