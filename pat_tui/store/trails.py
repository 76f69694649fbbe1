"""What each agent of a run had spent and achieved, turn by turn, for statistics."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pat_tui.domain.spec import RunSpec
from pat_tui.domain.verdict import Verdict
from pat_tui.store.accounts import Intervention, read_interventions

_EVERY_TURN = """
SELECT agent, number, at, sum(generated_tokens) OVER so_far, sum(prompt_tokens) OVER so_far,
       sum(cached_tokens) OVER so_far, sum(gpu_seconds) OVER so_far,
       sum(seconds + (SELECT total(seconds) FROM calls WHERE agent = t.agent AND turn = t.number))
           OVER so_far,
       max(usage_estimated) OVER so_far
FROM turns t WINDOW so_far AS (PARTITION BY agent ORDER BY number) ORDER BY agent, number
"""
_LAST_TURN = """
SELECT agent, turns, 0, generated_tokens, prompt_tokens, cached_tokens, 0, seconds, 0
FROM totals WHERE turns > 0
"""
_SUBMISSIONS = """
SELECT s.agent, s.turn, v.status, v.score, v.metrics FROM submissions s
LEFT JOIN verdicts v ON v.agent = s.agent AND v.submission = s.number ORDER BY s.agent, s.number
"""


class Mark(NamedTuple):
    """An agent's running totals at the end of a turn. `tokens` are those it generated."""

    turn: int
    at: float
    tokens: int
    prompt_tokens: int
    cached_tokens: int
    gpu_seconds: float
    seconds: float
    estimated: bool


class Attempt(NamedTuple):
    """A submission, with its verdict if it has one yet, but not the feedback."""

    turn: int
    verdict: Verdict | None


class Change(NamedTuple):
    at: float
    state: str
    reason: str


@dataclass
class Trail:
    """One agent's history. `posts` and `reads` give the turn of each."""

    marks: list[Mark] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    posts: list[int] = field(default_factory=list)
    reads: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class RunTrails:
    """`teams` holds the agents that each team began with. Copies of a run share `created`."""

    spec: RunSpec
    created: float
    teams: Mapping[str, Mapping[str, Trail]]
    interventions: tuple[Intervention, ...]


def read_trails(db: sqlite3.Connection, spec: RunSpec, *, every_turn: bool) -> RunTrails:
    """Without `every_turn` an agent has one mark, which lacks the time and the GPU-seconds."""
    teams: dict[str, dict[str, Trail]] = {}
    trails: dict[str, Trail] = {}
    for agent, team in db.execute(
        "SELECT agent, team FROM memberships WHERE command IS NULL ORDER BY id"
    ):
        trails[agent] = teams.setdefault(team, {})[agent] = Trail()
    for agent, *totals in db.execute(_EVERY_TURN if every_turn else _LAST_TURN):
        trails[agent].marks.append(Mark(*totals))
    for agent, attempt in _attempts(db):
        trails[agent].attempts.append(attempt)
    for agent, *change in db.execute("SELECT agent, at, state, reason FROM states ORDER BY id"):
        trails[agent].changes.append(Change(*change))
    for agent, turn in db.execute("SELECT agent, turn FROM posts WHERE agent IS NOT NULL"):
        trails[agent].posts.append(turn)
    for agent, turn in db.execute("SELECT agent, turn FROM reads"):
        trails[agent].reads.append(turn)
    (created,) = db.execute("SELECT at FROM run").fetchone()
    return RunTrails(spec, created, teams, tuple(read_interventions(db)))


def _attempts(db: sqlite3.Connection) -> Iterator[tuple[str, Attempt]]:
    for agent, turn, status, score, metrics in db.execute(_SUBMISSIONS):
        verdict = Verdict(status, score, metrics=json.loads(metrics)) if status else None
        yield agent, Attempt(turn, verdict)
