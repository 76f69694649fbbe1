"""Each agent's team, state and budget, and the operator's commands that changed them."""

import json
from dataclasses import dataclass
from typing import Any

from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.status import MemberState
from pat_tui.domain.experiment.steering import Command, DesiredState
from pat_tui.domain.inference.chat import Usage
from pat_tui.store.queries.base import Queries

_ACCOUNTS = """
SELECT a.id, a.seed,
       (SELECT team FROM memberships WHERE agent = a.id ORDER BY id DESC LIMIT 1),
       coalesce((SELECT state FROM states WHERE agent = a.id ORDER BY id DESC LIMIT 1), 'running'),
       EXISTS (SELECT 1 FROM states WHERE agent = a.id AND command IS NOT NULL),
       t.prompt_tokens, t.cached_tokens, t.generated_tokens, t.turns, t.seconds,
       t.context_tokens, t.waited, t.cache_misses
FROM agents a JOIN totals t ON t.agent = a.id ORDER BY a.rowid
"""
_LEDGER = """
SELECT agent, kind = 'forfeit', sum(tokens), sum(turns), sum(seconds) FROM ledger GROUP BY 1, 2
"""
_COMMANDS = "SELECT at, key, action, target, detail FROM commands ORDER BY rowid"


@dataclass(frozen=True)
class Account:
    """One agent's place in the run, and what it has been given and has spent."""

    agent: str
    seed: int
    team: str
    state: MemberState
    closed: bool  # a stop has taken effect
    granted: Budget  # after reallocations
    forfeited: Budget
    spent: Spent
    usage: Usage
    context_tokens: int
    waited: float
    cache_misses: int


@dataclass(frozen=True)
class Intervention:
    at: float
    command: Command


class AccountQueries(Queries):
    def accounts(self) -> list[Account]:
        with self._transaction() as db:
            ledger = {(agent, lost): Budget(*units) for agent, lost, *units in db.execute(_LEDGER)}
            return [_account(row, ledger) for row in db.execute(_ACCOUNTS)]

    def interventions(self) -> list[Intervention]:
        """The operator's commands, in order. A post's body is in its forum, not here."""
        with self._transaction() as db:
            return [
                Intervention(at, Command(key=key, action=action, target=target, **json.loads(rest)))
                for at, key, action, target, rest in db.execute(_COMMANDS)
            ]

    def desired(self) -> DesiredState:
        """The teams, pauses and stops that the operator's commands add up to."""
        commands = (intervention.command for intervention in self.interventions())
        teams = {member.agent: member.team for member in self.spec.members}
        managers = set(map(self.spec.manager_of, teams.values()))
        return DesiredState(teams, commands, forum=self.spec.forum, managers=managers)


def _account(row: tuple[Any, ...], ledger: dict[tuple[str, bool], Budget]) -> Account:
    agent, seed, team, state, closed, prompt, cached, generated, turns, seconds, *rest = row
    granted = ledger[agent, False]
    forfeited = ledger.get((agent, True)) or granted.nothing
    spent, usage = Spent(generated, turns, seconds), Usage(prompt, cached, generated)
    return Account(agent, seed, team, state, bool(closed), granted, forfeited, spent, usage, *rest)
