"""The console's reads. They run in a thread, and fetch only what is new."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.forum import Heading, Post
from pat_tui.domain.machine import MachineSample
from pat_tui.domain.status import RunStatus, TeamStatus
from pat_tui.store.activity import Bookmark, Event, EventKind
from pat_tui.store.reader import Reader

_MACHINE_HISTORY = 200  # a sample for each column of a wide graph


@dataclass(frozen=True)
class Snapshot:
    """`last_error` is the verifier's latest, and `last_loss` why an agent was last lost."""

    status: RunStatus
    machine: Sequence[MachineSample]
    new_events: Sequence[Event]
    last_error: str
    last_loss: str


class Follower:
    """For one caller at a time."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._bookmark = Bookmark()
        self._latest: dict[EventKind, str] = defaultdict(str)
        self._headings: dict[str, tuple[Heading, ...]] = defaultdict(tuple)
        self._post: Post | None = None

    async def snapshot(self) -> Snapshot:
        return await asyncio.to_thread(self._snapshot)

    async def headings(self, team: TeamStatus) -> Sequence[Heading]:
        known = self._headings[team.id]
        if len(known) < team.posts:
            new = await asyncio.to_thread(self._reader.headings, team.id, len(known))
            self._headings[team.id] = (*known, *new)
        return self._headings[team.id]

    async def post(self, team: str, number: int) -> Post | None:
        if self._post is None or (self._post.team, self._post.heading.id) != (team, number):
            self._post = await asyncio.to_thread(self._reader.post, team, number)
        return self._post

    def _snapshot(self) -> Snapshot:
        status, machine = self._reader.status(), self._reader.machine(_MACHINE_HISTORY)
        # Last, so that no failed read can move the bookmark past events that were never shown.
        events, self._bookmark = self._reader.activity(self._bookmark)
        self._latest |= {event.kind: event.detail for event in events}
        return Snapshot(status, machine, events, self._latest["error"], self._latest["lost"])
