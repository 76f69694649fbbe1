"""Each agent's team, state and budget, and the commands that shaped them."""

import json
import sqlite3
from dataclasses import dataclass

from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.status import MemberState
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.inference.chat import Usage

_ACCOUNTS = """
SELECT a.id, a.seed,
       (SELECT team FROM memberships WHERE agent = a.id ORDER BY id DESC LIMIT 1),
       (SELECT state FROM states WHERE agent = a.id ORDER BY id DESC LIMIT 1),
       EXISTS (SELECT 1 FROM states WHERE agent = a.id AND command IS NOT NULL),
       t.turns, t.seconds, t.context_tokens, t.waited, t.cache_misses,
       t.prompt_tokens, t.cached_tokens, t.generated_tokens
FROM agents a JOIN totals t ON t.agent = a.id ORDER BY a.rowid
"""
_LEDGER = """
SELECT agent, kind = 'forfeit', sum(tokens), sum(turns), sum(seconds) FROM ledger GROUP BY 1, 2
"""


@dataclass(frozen=True)
class Account:
    """`closed` once a stop has taken effect. `granted` is net of what was reallocated."""

    agent: str
    seed: int
    team: str
    state: MemberState
    closed: bool
    granted: Budget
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


def read_accounts(db: sqlite3.Connection) -> list[Account]:
    ledger = {(agent, forfeit): Budget(*units) for agent, forfeit, *units in db.execute(_LEDGER)}
    accounts = []
    for agent, seed, team, state, closed, turns, seconds, *rest in db.execute(_ACCOUNTS):
        usage, granted = Usage(*rest[3:]), ledger[agent, False]
        forfeited = ledger.get((agent, True)) or granted.nothing
        spent = Spent(usage.generated_tokens, turns, seconds)
        latest: MemberState = state or "running"
        head = (agent, seed, team, latest, bool(closed))
        accounts.append(Account(*head, granted, forfeited, spent, usage, *rest[:3]))
    return accounts


def read_interventions(db: sqlite3.Connection) -> list[Intervention]:
    """Without the bodies of posts, which are in the forums."""
    rows = db.execute("SELECT at, key, action, target, detail FROM commands ORDER BY rowid")
    return [
        Intervention(at, Command(key=key, action=action, target=target, **json.loads(detail)))
        for at, key, action, target, detail in rows
    ]
