"""What has happened in a run, as a feed that can be followed."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score

EventKind = Literal[
    "valid", "invalid", "error", "post", "finished", "stopped", "lost", "incident", "command"
]
PROBLEMS: tuple[EventKind, ...] = ("error", "lost", "incident")

_TABLES = ("verdicts", "posts", "states", "incidents", "commands")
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
    """`text` may hold an agent's words. `detail` is its start, as one harmless line."""

    at: float
    kind: EventKind
    team: str
    agent: str
    score: float | None
    text: str

    @property
    def detail(self) -> str:
        return one_line(self.text[:2000], 300)

    @property
    def in_full(self) -> str:
        return self._sentence(self.text)

    def __str__(self) -> str:
        return self._sentence(self.detail)

    def _sentence(self, detail: str) -> str:
        phrases: dict[EventKind, str] = {
            "valid": f"scored {format_score(self.score)}",
            "invalid": f"made an invalid submission: {detail}",
            "error": f"VERIFIER ERROR: {detail}",
            "post": f"posted {detail}",
            "finished": "finished",
            "stopped": "was stopped",
            "lost": f"WAS LOST: {detail}",
            "incident": detail,
            "command": f"ordered: {detail}",
        }
        return " ".join(filter(None, (self.team, self.agent, phrases[self.kind])))


@dataclass(frozen=True)
class Bookmark:
    """How far a follower has read. The default is the start."""

    ids: tuple[int, ...] = (0,) * len(_QUERIES)


def read_bookmark(db: sqlite3.Connection) -> Bookmark:
    """The end of the feed."""
    ends = (db.execute(f"SELECT max(rowid) FROM {table}").fetchone()[0] for table in _TABLES)
    return Bookmark(tuple(end or 0 for end in ends))


def read_activity(db: sqlite3.Connection, since: Bookmark) -> tuple[list[Event], Bookmark]:
    """Within one transaction, or an event could come before the bookmark and yet be missed."""
    events = []
    for query, last in zip(_QUERIES, since.ids, strict=True):
        events += [
            Event(at, kind, team, agent, score, text if kind in PROBLEMS else text[:2000])
            for _, at, kind, team, agent, score, text in db.execute(query, (last,))
        ]
    return sorted(events, key=lambda event: event.at), read_bookmark(db)
