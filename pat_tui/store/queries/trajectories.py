"""What each agent of a run had spent and achieved, turn by turn, for statistics."""

import json
import operator
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.verdict import Verdict
from pat_tui.store.queries.accounts import Intervention, read_interventions

_EVERY_TURN = """
SELECT number, at, usage_estimated, generated_tokens, prompt_tokens, cached_tokens, gpu_seconds,
       seconds + (SELECT total(seconds) FROM calls WHERE agent = t.agent AND turn = t.number)
FROM turns t WHERE agent = ? ORDER BY number
"""
_LAST_TURN = """
SELECT turns, 0, 0, generated_tokens, prompt_tokens, cached_tokens, 0, seconds
FROM totals WHERE agent = ? AND turns > 0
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
class Trajectory:
    """One agent's history. `posts` and `reads` give the turn of each."""

    marks: list[Mark] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    posts: list[int] = field(default_factory=list)
    reads: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class RunTrajectories:
    """`teams` holds the agents that each team began with. Copies of a run share `created`."""

    spec: RunSpec
    created: float
    teams: Mapping[str, Mapping[str, Trajectory]]
    interventions: tuple[Intervention, ...]


def read_trajectories(
    db: sqlite3.Connection, spec: RunSpec, *, every_turn: bool
) -> RunTrajectories:
    """Without `every_turn` an agent has one mark, which lacks the time and the GPU-seconds."""
    teams: dict[str, dict[str, Trajectory]] = {}
    trajectories: dict[str, Trajectory] = {}
    for agent, team in db.execute(
        "SELECT agent, team FROM memberships WHERE command IS NULL ORDER BY id"
    ):
        trajectories[agent] = teams.setdefault(team, {})[agent] = Trajectory()
    for agent, trajectory in trajectories.items():
        if turns := db.execute(_EVERY_TURN if every_turn else _LAST_TURN, (agent,)).fetchall():
            trajectory.marks = _marks(turns)
    for agent, attempt in _attempts(db):
        trajectories[agent].attempts.append(attempt)
    for agent, *change in db.execute("SELECT agent, at, state, reason FROM states ORDER BY id"):
        trajectories[agent].changes.append(Change(*change))
    for agent, turn in db.execute("SELECT agent, turn FROM posts WHERE agent IS NOT NULL"):
        trajectories[agent].posts.append(turn)
    for agent, turn in db.execute("SELECT agent, turn FROM reads"):
        trajectories[agent].reads.append(turn)
    (created,) = db.execute("SELECT at FROM run").fetchone()
    return RunTrajectories(spec, created, teams, tuple(read_interventions(db)))


def _marks(turns: Sequence[Sequence[Any]]) -> list[Mark]:
    """Summed here, because SQLite's window functions are slower."""
    numbers, times, estimated, *spent = zip(*turns, strict=True)
    columns = numbers, times, *map(accumulate, spent), accumulate(estimated, operator.or_)
    return list(map(Mark, *columns))


def _attempts(db: sqlite3.Connection) -> Iterator[tuple[str, Attempt]]:
    for agent, turn, status, score, metrics in db.execute(_SUBMISSIONS):
        verdict = Verdict(status, score, metrics=json.loads(metrics)) if status else None
        yield agent, Attempt(turn, verdict)
