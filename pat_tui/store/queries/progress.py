"""How far teams have come, and what each agent is doing now."""

import json
import sqlite3
from dataclasses import dataclass

_SCORES = """
SELECT v.id, s.team, s.tokens, v.score FROM verdicts v
JOIN submissions s ON s.agent = v.agent AND s.number = v.submission
WHERE v.id > ? AND v.status = 'valid' ORDER BY v.id
"""
_LAST_STEPS = """
SELECT t.agent,
       (SELECT name FROM calls WHERE agent = t.agent AND turn = t.turns AND ended_at IS NULL
        ORDER BY position LIMIT 1),
       max((SELECT max(at) FROM engines),
           coalesce((SELECT at FROM turns WHERE agent = t.agent AND number = t.turns), 0),
           coalesce((SELECT max(ended_at) FROM calls WHERE agent = t.agent AND turn = t.turns), 0),
           coalesce((SELECT at FROM states WHERE agent = t.agent ORDER BY id DESC LIMIT 1), 0))
FROM totals t
"""


@dataclass(frozen=True)
class Score:
    """A valid verdict. `tokens` is what the whole team had generated when it was submitted."""

    id: int
    team: str
    tokens: int
    score: float


@dataclass(frozen=True)
class Step:
    """`tool` is the call that has not returned, if any. `since` is when the step began."""

    tool: str | None
    since: float


def read_scores(db: sqlite3.Connection, after: int) -> list[Score]:
    return [Score(*row) for row in db.execute(_SCORES, (after,))]


def read_steps(db: sqlite3.Connection) -> dict[str, Step]:
    return {agent: Step(tool, since or 0.0) for agent, tool, since in db.execute(_LAST_STEPS)}


def read_generating(db: sqlite3.Connection) -> dict[str, int]:
    """The agents that the model was answering at the last reading, and their tokens so far."""
    row = db.execute("SELECT agents FROM generating").fetchone()
    agents = json.loads(row[0]) if row else {}
    return agents if isinstance(agents, dict) else dict.fromkeys(agents, 0)
