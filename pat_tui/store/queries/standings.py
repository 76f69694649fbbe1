"""Deriving a run's status from its rows."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import (
    AgentStatus,
    Best,
    RunState,
    RunStatus,
    TeamStatus,
    agent_state,
    team_state,
)
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.verdict import Direction
from pat_tui.store.folder import RunFolder
from pat_tui.store.hold import read_hold
from pat_tui.store.queries.accounts import Account, read_accounts
from pat_tui.store.queries.charges import read_spending
from pat_tui.store.queries.progress import read_generating

_LONGEST_SILENCE = 90.0  # an idle cell of a sweep takes a reading each minute

# Each agent's best in each team. Best first; of equal scores, the one verified first.
_SCORES = """
SELECT team, agent, submission, score FROM bests ORDER BY score {order}, verdict
"""
_EXCLUDED = """
SELECT target, json_extract(detail, '$.reason') FROM commands
WHERE action = 'exclude' ORDER BY rowid
"""
_RUN_PAUSED = """
SELECT action = 'pause' FROM commands
WHERE target IS NULL AND action != 'stop' ORDER BY rowid DESC LIMIT 1
"""


@dataclass
class _Scores:
    best: Best | None
    by_team: dict[str, float]  # best first
    by_agent: dict[str, float]


def read_status(db: sqlite3.Connection, run: RunFolder, spec: RunSpec, live: bool) -> RunStatus:
    pid, started, wall_time, outcome, error = (
        db.execute(
            "SELECT pid, at, wall_time, outcome, error FROM engines ORDER BY id DESC"
        ).fetchone()
        or (None,) * 5
    )
    alive = live and outcome is None
    hold = read_hold(run) if alive else None
    paused = hold or (alive and any(row[0] for row in db.execute(_RUN_PAUSED)))
    now = _now(db, started or 0.0, alive)
    state: RunState = outcome or ("paused" if paused else "running" if alive else "interrupted")
    scores, accounts = _scores(db, run, spec.direction), read_accounts(db)
    if state == "finished" and any(account.state == "running" for account in accounts):
        state = "stopped"  # its sweep has since been given more teams
    pending = read_generating(db) if alive else {}
    return RunStatus(
        state=state,
        pid=pid if alive else None,
        direction=spec.direction,
        # Stopping the whole run changes nothing that an agent could notice.
        interventions=_count(db, "commands WHERE target IS NOT NULL OR action != 'stop'"),
        best=scores.best,
        usage=sum((account.usage for account in accounts), Usage()),
        teams=_teams(db, accounts, state, scores, pending),
        run=str(run.path),
        task=spec.task.settings.name,
        label=spec.label,
        team_size=spec.team_size,
        seconds=_seconds(db, now),
        wall_seconds_left=max(0, started + wall_time - now) if alive and wall_time else None,
        verifier_errors=_count(db, "verdicts WHERE status = 'error'"),
        cache_misses=sum(account.cache_misses for account in accounts),
        error=hold or error,
        spending=read_spending(db, spec),
        unprotected=spec.task.foreign is not None,
        pending_tokens=sum(pending.values()),
    )


def _teams(
    db: sqlite3.Connection,
    accounts: list[Account],
    state: RunState,
    scores: _Scores,
    pending: Mapping[str, int],
) -> tuple[TeamStatus, ...]:
    members: dict[str, list[AgentStatus]] = defaultdict(list)
    for account in accounts:
        members[account.team].append(_agent(account, state, scores, pending.get(account.agent, 0)))
    rows = db.execute(
        "SELECT id, posts, reads, submissions, gpu_seconds FROM teams ORDER BY rowid"
    ).fetchall()
    order = dict.fromkeys([*scores.by_team, *(row[0] for row in rows)])
    ranks = {team: rank for rank, team in enumerate(order, start=1)}
    excluded = dict(db.execute(_EXCLUDED))
    return tuple(
        TeamStatus(
            id=team,
            state=team_state({agent.state for agent in members[team]}),
            score=scores.by_team.get(team),
            rank=ranks[team],
            posts=posts,
            reads=reads,
            submissions=submissions,
            gpu_seconds=round(gpu_seconds, 3),
            excluded=excluded.get(team),
            agents=tuple(members[team]),
        )
        for team, posts, reads, submissions, gpu_seconds in rows
    )


def _agent(account: Account, run_state: RunState, scores: _Scores, pending: int) -> AgentStatus:
    return AgentStatus(
        id=account.agent,
        state=agent_state(account.state, run_state),
        score=scores.by_agent.get(account.agent),
        turns=account.spent.turns,
        generated_tokens=account.spent.tokens,
        context_tokens=account.context_tokens,
        working_seconds=round(account.spent.seconds, 3),
        waiting_seconds=round(account.waited, 3),
        budget_used=account.granted.share_used(account.spent),
        granted=account.granted,
        remaining=(account.granted - account.forfeited).less(account.spent),
        forfeited=account.forfeited,
        pending_tokens=pending,
    )


def _scores(db: sqlite3.Connection, run: RunFolder, direction: Direction) -> _Scores:
    scores = _Scores(None, {}, {})
    order = "DESC" if direction is Direction.MAXIMIZE else "ASC"
    for team, agent, number, score in db.execute(_SCORES.format(order=order)):
        scores.best = scores.best or Best(team, agent, score, str(run.submission(agent, number)))
        scores.by_team.setdefault(team, score)
        scores.by_agent.setdefault(agent, score)
    return scores


def _now(db: sqlite3.Connection, started: float, alive: bool) -> float:
    """By the engine's clock. That is its last reading if it crashed, or the system's has jumped."""
    reading = db.execute("SELECT at FROM machine_samples ORDER BY id DESC LIMIT 1").fetchone()
    last: float = max(started, reading[0] if reading else 0.0)
    return now if alive and 0 <= (now := time.time()) - last < _LONGEST_SILENCE else last


def _seconds(db: sqlite3.Connection, end: float) -> float:
    """Time under an engine."""
    spans = db.execute("SELECT total(max(0, coalesce(ended_at, ?) - at)) FROM engines", (end,))
    return round(float(spans.fetchone()[0]), 3)


def _count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])
