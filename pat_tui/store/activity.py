"""What has happened in a run, as a feed that can be followed."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score

EventKind = Literal[
    "valid", "invalid", "error", "post", "finished", "stopped", "lost", "incident", "command"
]

_QUERIES = (
    """SELECT v.id, v.at, v.status, s.team, v.agent, v.score, v.feedback FROM verdicts v
       JOIN submissions s ON s.agent = v.agent AND s.number = v.submission WHERE v.id > ?""",
    """SELECT id, at, 'post', team, coalesce(agent, 'operator'), score,
       '#' || number || ' ' || title FROM posts WHERE id > ?""",
    """SELECT id, at, state, (SELECT team FROM memberships WHERE agent = s.agent
       ORDER BY id DESC LIMIT 1), agent, NULL, reason FROM states s
       WHERE id > ? AND state IN ('finished', 'stopped', 'lost')""",
    "SELECT id, at, 'incident', '', '', NULL, text FROM incidents WHERE id > ?",
    """SELECT rowid, at, 'command', '', 'operator', NULL,
       action || ' ' || coalesce(target, 'the run')
       || coalesce(' to ' || json_extract(detail, '$.to'), '')
       || coalesce(': ' || json_extract(detail, '$.reason'), '')
       FROM commands WHERE rowid > ? AND action != 'post'""",
)


@dataclass(frozen=True)
class Event:
    """`detail` may hold an agent's words. It is one line, with no control characters."""

    at: float
    kind: EventKind
    team: str
    agent: str
    score: float | None
    detail: str

    def __str__(self) -> str:
        phrases: dict[EventKind, str] = {
            "valid": f"scored {format_score(self.score)}",
            "invalid": f"made an invalid submission: {self.detail}",
            "error": f"VERIFIER ERROR: {self.detail}",
            "post": f"posted {self.detail}",
            "finished": "finished",
            "stopped": "was stopped",
            "lost": f"WAS LOST: {self.detail}",
            "incident": self.detail,
            "command": f"ordered: {self.detail}",
        }
        return f"{self.team} {self.agent} {phrases[self.kind]}".lstrip()


@dataclass(frozen=True)
class Bookmark:
    """How far a follower has read. The default is the start."""

    ids: tuple[int, ...] = (0,) * len(_QUERIES)


def read_activity(db: sqlite3.Connection, since: Bookmark) -> tuple[list[Event], Bookmark]:
    events, ids = [], []
    for query, last in zip(_QUERIES, since.ids, strict=True):
        rows = db.execute(query, (last,)).fetchall()
        ids.append(max((row[0] for row in rows), default=last))
        events += [
            Event(at, kind, team, agent, score, one_line(detail[:2000], 300))
            for _, at, kind, team, agent, score, detail in rows
        ]
    return sorted(events, key=lambda event: event.at), Bookmark(tuple(ids))
