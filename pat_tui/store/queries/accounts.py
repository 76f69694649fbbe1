"""Each agent's team, state and budget, and the commands that changed them."""

import json
from dataclasses import dataclass
from typing import Any

from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.status import MemberState
from pat_tui.domain.experiment.steering import Command, DesiredState
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.verdict import Direction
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
_INHERITANCES = "SELECT agent, parent, tokens, turns, seconds FROM inheritances"
_FORKS = "SELECT team, parent, copied_at, posts, tokens, score FROM forks ORDER BY rowid"
# What each agent had spent when it joined its team or that team last improved, whichever is later.
_AT_LAST_GAIN = """
WITH since AS (
    SELECT m.agent, max(m.at, coalesce(
        (SELECT at FROM bests b JOIN verdicts v ON v.id = b.verdict WHERE b.team = m.team
         ORDER BY b.score {order}, b.verdict LIMIT 1), 0)) AS at
    FROM memberships m WHERE id IN (SELECT max(id) FROM memberships GROUP BY agent))
SELECT s.agent, sum(generated_tokens), count(*),
       total(seconds) + (SELECT total(seconds) FROM calls
                         WHERE agent = s.agent AND ended_at <= s.at)
FROM since s JOIN turns t ON t.agent = s.agent AND t.at <= s.at GROUP BY s.agent
"""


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
    parent: str | None = None
    inherited: Spent = Spent()  # what `parent` had spent, which no other field counts

    @property
    def position(self) -> Spent:
        return self.inherited + self.spent

    @property
    def left(self) -> Budget:
        return (self.granted - self.forfeited).less(self.spent)


@dataclass(frozen=True)
class Fork:
    """`posts`, `tokens` and `score` are what it inherited."""

    team: str
    parent: str
    copied_at: float | None
    posts: int
    tokens: int
    score: float | None


@dataclass(frozen=True)
class Intervention:
    at: float
    command: Command


class AccountQueries(Queries):
    def accounts(self) -> list[Account]:
        with self._transaction() as db:
            ledger = {(agent, lost): Budget(*units) for agent, lost, *units in db.execute(_LEDGER)}
            parents = {
                a: (parent, Spent(*units)) for a, parent, *units in db.execute(_INHERITANCES)
            }
            return [_account((*r, *parents.get(r[0], ())), ledger) for r in db.execute(_ACCOUNTS)]

    def forks(self) -> dict[str, Fork]:
        return {row[0]: Fork(*row) for row in self._rows(_FORKS)}

    def spent_at_last_gain(self) -> dict[str, Spent]:
        """Without what the agent inherited. An agent that had taken no turn is left out."""
        rows = self._rows(_AT_LAST_GAIN.format(order=self._best_first))
        return {agent: Spent(*units) for agent, *units in rows}

    @property
    def _best_first(self) -> str:
        return "DESC" if self.spec.direction is Direction.MAXIMIZE else "ASC"

    def interventions(self) -> list[Intervention]:
        """The operator's and the rules' commands, in order. A post's body is in its forum."""
        with self._transaction() as db:
            return [
                Intervention(at, Command(key=key, action=action, target=target, **json.loads(rest)))
                for at, key, action, target, rest in db.execute(_COMMANDS)
            ]

    def desired(self) -> DesiredState:
        """The teams, pauses and stops that the commands add up to."""
        spec = self.spec
        with self._transaction():
            return DesiredState(
                {member.agent: member.team for member in spec.members},
                (intervention.command for intervention in self.interventions()),
                forum=spec.forum,
                managed=spec.has_forum and spec.manager,
                budget=spec.budget,
                copied=(team for team, fork in self.forks().items() if fork.copied_at),
            )


def _account(row: tuple[Any, ...], ledger: dict[tuple[str, bool], Budget]) -> Account:
    agent, seed, team, state, closed, prompt, cached, generated, turns, seconds, *rest = row
    granted = ledger[agent, False]
    forfeited = ledger.get((agent, True)) or granted.nothing
    spent, usage = Spent(generated, turns, seconds), Usage(prompt, cached, generated)
    return Account(agent, seed, team, state, bool(closed), granted, forfeited, spent, usage, *rest)
