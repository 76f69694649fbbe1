"""Deriving a run's status from its rows."""

import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass

from pat_tui.domain.budget import Budget, Spent
from pat_tui.domain.chat import Usage
from pat_tui.domain.spec import RunSpec
from pat_tui.domain.status import (
    AgentStatus,
    Best,
    RunState,
    RunStatus,
    TeamStatus,
    agent_state,
    team_state,
)
from pat_tui.domain.verdict import Direction
from pat_tui.store.folder import RunFolder

_AGENTS = """
SELECT a.id,
       (SELECT team FROM memberships WHERE agent = a.id ORDER BY id DESC LIMIT 1),
       (SELECT state FROM states WHERE agent = a.id ORDER BY id DESC LIMIT 1),
       (SELECT prompt_tokens + generated_tokens FROM turns
        WHERE agent = a.id ORDER BY number DESC LIMIT 1),
       (SELECT total(seconds) FROM calls WHERE agent = a.id)
FROM agents a ORDER BY a.rowid
"""
_TURNS = """
SELECT agent, count(*), sum(prompt_tokens), sum(cached_tokens), sum(generated_tokens), sum(seconds)
FROM turns GROUP BY agent
"""
_GRANTS = """
SELECT agent, sum(tokens), sum(turns), sum(seconds) FROM ledger
WHERE kind != 'forfeit' GROUP BY agent
"""
# Best first; of equal scores, the one verified first.
_SCORES = """
SELECT s.team, s.agent, s.number, v.score
FROM verdicts v JOIN submissions s ON s.agent = v.agent AND s.number = v.submission
WHERE v.status = 'valid' ORDER BY v.score {order}, v.id
"""


@dataclass
class _Scores:
    best: Best | None
    by_team: dict[str, float]  # best first
    by_agent: dict[str, float]


def read_status(db: sqlite3.Connection, run: RunFolder, spec: RunSpec, live: bool) -> RunStatus:
    last = db.execute("SELECT pid, outcome, error FROM engines ORDER BY id DESC").fetchone()
    pid, outcome, error = last or (None, None, None)
    state: RunState = outcome or ("running" if live else "interrupted")
    scores = _scores(db, run, spec.direction)
    members, usage = _members(db, state, scores)
    posts, reads, submissions = (
        dict(db.execute(f"SELECT team, count(*) FROM {table} GROUP BY team"))
        for table in ("posts", "reads", "submissions")
    )
    teams = [team for (team,) in db.execute("SELECT id FROM teams ORDER BY rowid")]
    ranks = {team: rank for rank, team in enumerate(dict.fromkeys([*scores.by_team, *teams]), 1)}
    return RunStatus(
        state=state,
        pid=pid if state == "running" else None,
        direction=spec.direction,
        interventions=_count(db, "commands WHERE target IS NOT NULL"),
        best=scores.best,
        usage=usage,
        teams=tuple(
            TeamStatus(
                id=team,
                state=team_state({agent.state for agent in members[team]}),
                score=scores.by_team.get(team),
                rank=ranks[team],
                posts=posts.get(team, 0),
                reads=reads.get(team, 0),
                submissions=submissions.get(team, 0),
                agents=tuple(members[team]),
            )
            for team in teams
        ),
        run=str(run.path),
        task=spec.task.settings.name,
        label=spec.label,
        seconds=_seconds(db, state),
        verifier_errors=_count(db, "verdicts WHERE status = 'error'"),
        error=error,
    )


def _scores(db: sqlite3.Connection, run: RunFolder, direction: Direction) -> _Scores:
    scores = _Scores(None, {}, {})
    order = "DESC" if direction is Direction.MAXIMIZE else "ASC"
    for team, agent, number, score in db.execute(_SCORES.format(order=order)):
        scores.best = scores.best or Best(team, agent, score, str(run.submission(agent, number)))
        scores.by_team.setdefault(team, score)
        scores.by_agent.setdefault(agent, score)
    return scores


def _members(
    db: sqlite3.Connection, run_state: RunState, scores: _Scores
) -> tuple[dict[str, list[AgentStatus]], Usage]:
    totals = {agent: rest for agent, *rest in db.execute(_TURNS)}
    granted = {agent: Budget(*rest) for agent, *rest in db.execute(_GRANTS)}
    members: dict[str, list[AgentStatus]] = defaultdict(list)
    for agent, team, state, context, tool_seconds in db.execute(_AGENTS):
        turns, _, _, generated, model_seconds = totals.get(agent, (0, 0, 0, 0, 0.0))
        spent = Spent(generated, turns, model_seconds + tool_seconds)
        members[team].append(
            AgentStatus(
                id=agent,
                state=agent_state(state or "running", run_state),
                score=scores.by_agent.get(agent),
                turns=turns,
                generated_tokens=generated,
                context_tokens=context or 0,
                working_seconds=round(spent.seconds, 3),
                budget_used=granted[agent].share_used(spent),
            )
        )
    return members, Usage(*(sum(row[column] for row in totals.values()) for column in (1, 2, 3)))


def _seconds(db: sqlite3.Connection, state: RunState) -> float:
    """Time under an engine. One that crashed counts up to its last reading of the machine."""
    reading = db.execute("SELECT at FROM machine_samples ORDER BY id DESC LIMIT 1").fetchone()
    end = time.time() if state == "running" else reading[0] if reading else 0
    spans = db.execute("SELECT total(max(0, coalesce(ended_at, ?) - at)) FROM engines", (end,))
    return round(float(spans.fetchone()[0]), 3)


def _count(db: sqlite3.Connection, rows: str) -> int:
    return int(db.execute(f"SELECT count(*) FROM {rows}").fetchone()[0])
