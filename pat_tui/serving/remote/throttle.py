"""How much one server gets at once: fewer requests when it refuses some, then slowly more."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pat_tui.serving.api import retry

_REPLIES_PER_STEP, _REPLIES_PER_CONTEXT = 10, 100


class Throttle:
    """The requests in flight take at most `room` tokens, but one alone may take any number."""

    def __init__(self, most: int, room: float = math.inf) -> None:
        self.room = room
        self.tokens = 0
        self.limit = self.most = most
        self.busy = 0
        self._queue: deque[tuple[asyncio.Future[None], int]] = deque()
        self._closed_until = 0.0
        self._refusing_since: float | None = None
        self._pauses = 0
        self._replies = 0
        self._quick_below = 0

    @asynccontextmanager
    async def place(self, tokens: int = 0) -> AsyncIterator[None]:
        """First come, first served."""
        turn = asyncio.get_running_loop().create_future()
        self._queue.append((turn, tokens))
        self._admit()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self.busy, self.tokens = self.busy - 1, self.tokens - tokens
            self._admit()

    def answered(self) -> None:
        self._refusing_since, self._pauses = None, 0
        self._replies += 1
        if self.limit < self._quick_below or self._replies >= _REPLIES_PER_STEP:
            self.limit, self._replies = min(self.most, self.limit + 1), 0

    def widen(self, context: int) -> None:
        """Any server holds one context, so a room below that was lowered by someone else's load."""
        self.room = max(self.room, min(context, self.room + context // _REPLIES_PER_CONTEXT))

    def refused(self, wait: float | None) -> float:
        """Called from within a place. Returns the seconds without a reply, with the next wait.

        The limit falls to what the server has taken. If that is nothing, the server is out and
        not full, so the limit soon climbs back to half of what it was.
        """
        now, others = time.monotonic(), self.busy - 1
        if self._refusing_since is None:
            self._refusing_since, self._quick_below = now, self.limit // 2
        self.limit, self._replies = max(1, min(self.limit, others)), 0
        if not others and not wait:
            wait = retry.PAUSES[min(self._pauses, len(retry.PAUSES) - 1)]
            self._pauses += 1
        if wait and now + wait > self._closed_until:
            self._closed_until = now + wait
            asyncio.get_running_loop().call_later(wait + 0.001, self._admit)
        return max(now, self._closed_until) - self._refusing_since

    def reopen(self) -> None:
        """Ends a wait that nobody is going to sit out."""
        self._closed_until = 0.0

    def _admit(self) -> None:
        while self._queue and self.busy < self.limit and time.monotonic() >= self._closed_until:
            turn, tokens = self._queue[0]
            if not turn.cancelled():
                if self.busy and self.tokens + tokens > self.room:
                    return
                self.busy, self.tokens = self.busy + 1, self.tokens + tokens
                turn.set_result(None)
            self._queue.popleft()
