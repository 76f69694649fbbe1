"""What has happened in a run, as a feed that can be followed."""

from dataclasses import dataclass
from typing import Literal

from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score
from pat_tui.store.queries.base import Queries
from pat_tui.store.queries.posts import OWN_POST

EventKind = Literal[
    "valid",
    "invalid",
    "error",
    "post",
    "checkout",
    "finished",
    "stopped",
    "lost",
    "incident",
    "command",
]
PROBLEMS: tuple[EventKind, ...] = ("error", "lost", "incident")

_KEPT_CHARACTERS = 2000  # of an event's text, unless it is one of the PROBLEMS
# For each table, the events in its rows after a given rowid.
_EVENTS = {
    "verdicts": """SELECT v.at, v.status, s.team, v.agent, v.score, v.feedback FROM verdicts v
        JOIN submissions s ON s.agent = v.agent AND s.number = v.submission WHERE v.id > ?""",
    "posts": f"""SELECT at, 'post', team, coalesce(agent, 'operator'), score,
        '#' || number || ' ' || title FROM posts WHERE id > ? AND {OWN_POST}""",
    "checkouts": """SELECT at, 'checkout', team, c.agent, NULL,
        'submission ' || team_number || ' (' || t.agent || '-' || number || ')'
        FROM checkouts c JOIN team_submissions t USING (team, team_number) WHERE id > ?""",
    "states": """SELECT at, state, (SELECT team FROM memberships WHERE agent = s.agent
        ORDER BY id DESC LIMIT 1), agent, NULL, reason FROM states s
        WHERE id > ? AND state IN ('finished', 'stopped', 'lost')""",
    "incidents": "SELECT at, 'incident', '', '', NULL, text FROM incidents WHERE id > ?",
    "commands": """SELECT at, 'command', '', coalesce(json_extract(detail, '$.rule'), 'operator'),
        NULL, json_set(detail, '$.action', action, '$.target', target)
        FROM commands WHERE rowid > ? AND action NOT IN ('post', 'end-round')""",
}


@dataclass(frozen=True)
class Event:
    """One entry of the feed. `text` may come from an agent; `detail` is a safe line of it."""

    at: float
    kind: EventKind
    team: str
    agent: str
    score: float | None
    text: str

    @property
    def detail(self) -> str:
        return one_line(self.text[:_KEPT_CHARACTERS], 300)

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
            "checkout": f"checked out {detail}",
            "finished": "finished",
            "stopped": "was stopped",
            "lost": f"WAS LOST: {detail}",
            "incident": detail,
            "command": f"ordered: {detail}",
        }
        return " ".join(filter(None, (self.team, self.agent, phrases[self.kind])))


@dataclass(frozen=True)
class Bookmark:
    """How much of the feed has been read: the last rowid in each table. The default is none."""

    ids: tuple[int, ...] = (0,) * len(_EVENTS)


def _kept(kind: EventKind, text: str) -> str:
    if kind == "command":
        text = str(Command.model_validate_json(text))
    return text if kind in PROBLEMS else text[:_KEPT_CHARACTERS]


class ActivityQueries(Queries):
    def bookmark(self) -> Bookmark:
        """The end of the feed, for a caller that wants only what happens from now on."""
        ends = ", ".join(f"(SELECT max(rowid) FROM {table})" for table in _EVENTS)
        return Bookmark(tuple(end or 0 for end in self._rows(f"SELECT {ends}")[0]))

    def activity(self, since: Bookmark) -> tuple[list[Event], Bookmark]:
        """The events after a bookmark, in order of time, and the bookmark that follows them."""
        events = []
        with self._transaction() as db:  # or an event could precede the new bookmark, unread
            for query, last in zip(_EVENTS.values(), since.ids, strict=True):
                for at, kind, team, agent, score, text in db.execute(query, (last,)):
                    events.append(Event(at, kind, team, agent, score, _kept(kind, text)))
            return sorted(events, key=lambda event: event.at), self.bookmark()
