"""The teams' forums: their posts, and who has read them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pat_tui.domain.experiment.forum import Heading, Post
from pat_tui.domain.verdict import Direction
from pat_tui.store.queries.base import Queries

_HEADING = """number, coalesce(agent, 'operator'), title, score, reply_to,
(SELECT team_number FROM attachments a WHERE a.team = posts.team AND a.post = posts.number)"""
# A condition on `posts` that leaves out those that a fork inherited.
OWN_POST = "number > coalesce((SELECT f.posts FROM forks f WHERE f.team = posts.team), 0)"
_MATCH = r"(title LIKE ? ESCAPE '\' OR body LIKE ? ESCAPE '\')"
_FIRST_MEMBERS_OF_FORK = """
SELECT agent FROM forks CROSS JOIN memberships USING (team)
WHERE team = ? AND copied_at AND command IS NULL
"""
_HAD_MOVED = "SELECT 1 FROM memberships WHERE agent = ? AND at <= ? AND command IS NOT NULL"
_READ_BY_PARENT = """
WITH forked AS (SELECT parent FROM forks
                WHERE team = (SELECT team FROM memberships WHERE agent = ?1 ORDER BY id LIMIT 1))
SELECT post FROM reads WHERE team IN forked AND agent = ?2 AND at <= ?3
UNION SELECT number FROM posts WHERE team IN forked AND agent = ?2 AND at <= ?3
"""
_FIRST_READS = """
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
    """A post without its body."""

    team: str
    at: float
    heading: Heading


@dataclass(frozen=True)
class PostRead:
    """An agent's first read of a post, and how it scored before and after."""

    agent: str
    turn: int
    before: float | None  # its best score until then
    next: float | None  # its first score afterwards
    since: float | None  # its best score afterwards


class PostQueries(Queries):
    def post(self, team: str, number: int) -> Post | None:
        query = f"SELECT body, {_HEADING} FROM posts WHERE team = ? AND number = ?"
        for body, *heading in self._rows(query, team, number):
            return Post(team, Heading(*heading), body)
        return None

    def headings(self, team: str, after: int = 0) -> list[Heading]:
        return [listing.heading for listing in self.listings(team, after)]

    def listings(self, team: str, after: int = 0) -> list[Listing]:
        return self._listings("team = ? AND number > ? ORDER BY number", team, after)

    def search(self, words: Sequence[str], most: int) -> list[Listing]:
        """The newest posts, of any team, that contain all of the words."""
        patterns = ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
        values = [pattern for pattern in patterns for _ in ("title", "body")]
        matches = " AND ".join([_MATCH] * len(words))
        return self._listings(f"{matches} AND {OWN_POST} ORDER BY id DESC LIMIT ?", *values, most)

    def posts_read(self, team: str) -> dict[str, set[int]]:
        """The numbers of the posts that each agent has read, or its ancestors read or wrote."""
        read: dict[str, set[int]] = defaultdict(set)
        for agent, post in self._rows("SELECT agent, post FROM reads WHERE team = ?", team):
            read[agent].add(post)
        for (agent,) in self._rows(_FIRST_MEMBERS_OF_FORK, team):
            for child, parent in pairwise(self._lineage(agent)):
                rows = self._rows(_READ_BY_PARENT, child.agent, parent.agent, parent.until)
                read[agent].update(post for (post,) in rows)
                if self._rows(_HAD_MOVED, parent.agent, parent.until):
                    break  # what its own ancestors read was in another forum
        return read

    def read_counts(self, team: str) -> dict[int, int]:
        """How often each post has been read, by its number."""
        query = "SELECT post, count(*) FROM reads WHERE team = ? GROUP BY post"
        return dict(self._rows(query, team))

    def readings(self, team: str, number: int) -> list[PostRead]:
        best = "max" if self.spec.direction is Direction.MAXIMIZE else "min"
        return [PostRead(*row) for row in self._rows(_FIRST_READS.format(best=best), team, number)]

    def _listings(self, where: str, *values: object) -> list[Listing]:
        rows = self._rows(f"SELECT team, at, {_HEADING} FROM posts WHERE {where}", *values)
        return [Listing(team, at, Heading(*heading)) for team, at, *heading in rows]
