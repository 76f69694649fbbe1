"""Reading the forums as an onlooker: across teams, and with who read what."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.experiment.forum import Heading
from pat_tui.domain.verdict import Direction

HEADING = "number, coalesce(agent, 'operator'), title, score, reply_to"

_MATCH = r"(title LIKE ? ESCAPE '\' OR body LIKE ? ESCAPE '\')"
_READINGS = """
SELECT r.agent, r.turn,
       (SELECT {best}(score) FROM verdicts WHERE agent = r.agent AND at <= r.at),
       (SELECT score FROM verdicts WHERE agent = r.agent AND at > r.at AND status = 'valid'
        ORDER BY submission LIMIT 1),
       (SELECT {best}(score) FROM verdicts WHERE agent = r.agent AND at > r.at)
FROM reads r
WHERE r.id IN (SELECT min(id) FROM reads WHERE team = ? AND post = ? GROUP BY agent) ORDER BY r.id
"""


@dataclass(frozen=True)
class Listing:
    team: str
    at: float
    heading: Heading


@dataclass(frozen=True)
class PostRead:
    """An agent's first reading of a post: its best score by then, its next, and its best since."""

    agent: str
    turn: int
    before: float | None
    next: float | None
    since: float | None


def read_listings(db: sqlite3.Connection, team: str, after: int) -> list[Listing]:
    return _listings(db, "team = ? AND number > ? ORDER BY number", (team, after))


def search_posts(db: sqlite3.Connection, words: Sequence[str], most: int) -> list[Listing]:
    patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
    values = [pattern for pattern in patterns for _ in ("title", "body")]
    matches = " AND ".join([_MATCH] * len(words))
    return _listings(db, f"{matches} ORDER BY id DESC LIMIT ?", (*values, most))


def read_readings(
    db: sqlite3.Connection, team: str, number: int, direction: Direction
) -> list[PostRead]:
    query = _READINGS.format(best="max" if direction is Direction.MAXIMIZE else "min")
    return [PostRead(*row) for row in db.execute(query, (team, number))]


def _listings(db: sqlite3.Connection, where: str, values: Sequence[object]) -> list[Listing]:
    rows = db.execute(f"SELECT team, at, {HEADING} FROM posts WHERE {where}", values)
    return [Listing(team, at, Heading(*heading)) for team, at, *heading in rows]
