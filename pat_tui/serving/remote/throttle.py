"""Adaptive concurrency for one server: fewer requests when it refuses some, then slowly more."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pat_tui.serving.api import retry

_REPLIES_PER_STEP, _REPLIES_PER_CONTEXT = 10, 100


class Throttle:
    """Lets in `limit` requests at once, of `token_limit` tokens in all. One alone may have more."""

    def __init__(self, max_limit: int, token_limit: float = math.inf) -> None:
        self.token_limit = token_limit
        self.tokens = 0
        self.limit = self.max_limit = max_limit
        self.in_flight = 0
        self._queue: deque[tuple[asyncio.Future[None], int]] = deque()
        self._paused_until = 0.0
        self._refusing_since: float | None = None
        self._pauses = 0
        self._replies = 0
        self._recovery_limit = 0

    @asynccontextmanager
    async def admit(self, tokens: int = 0) -> AsyncIterator[None]:
        """Waits until a request of this many tokens may be sent. First come, first served."""
        admitted = asyncio.get_running_loop().create_future()
        self._queue.append((admitted, tokens))
        self._admit_waiting()
        try:
            await admitted
            yield
        finally:
            if not admitted.cancelled():
                self.in_flight, self.tokens = self.in_flight - 1, self.tokens - tokens
            self._admit_waiting()

    def answered(self) -> None:
        self._refusing_since, self._pauses = None, 0
        self._replies += 1
        if self.limit < self._recovery_limit or self._replies >= _REPLIES_PER_STEP:
            self.limit, self._replies = min(self.max_limit, self.limit + 1), 0

    def raise_token_limit(self, context: int) -> None:
        """Any server holds one context, so a lower limit came from others' load, and may lift."""
        if self.token_limit < context:
            self.token_limit = min(context, self.token_limit + context // _REPLIES_PER_CONTEXT)

    def refused(self, wait: float | None) -> float:
        """Records a refusal within `admit`. Returns how long refusals will have gone on for.

        The limit falls to the requests that the server has accepted. If there are none, it is down
        rather than full, so the limit soon climbs back to half of what it was.
        """
        now, others = time.monotonic(), self.in_flight - 1
        if self._refusing_since is None:
            self._refusing_since, self._recovery_limit = now, self.limit // 2
        self.limit, self._replies = max(1, min(self.limit, others)), 0
        if not others and not wait:
            wait = retry.PAUSES[min(self._pauses, len(retry.PAUSES) - 1)]
            self._pauses += 1
        if wait and now + wait > self._paused_until:
            self._paused_until = now + wait
            asyncio.get_running_loop().call_later(wait + 0.001, self._admit_waiting)
        return max(now, self._paused_until) - self._refusing_since

    def unpause(self) -> None:
        """Cancels the wait that `refused` began."""
        self._paused_until = 0.0

    def _admit_waiting(self) -> None:
        is_open = time.monotonic() >= self._paused_until
        while is_open and self._queue and self.in_flight < self.limit:
            admitted, tokens = self._queue[0]
            if not admitted.cancelled():
                if self.in_flight and self.tokens + tokens > self.token_limit:
                    return
                self.in_flight, self.tokens = self.in_flight + 1, self.tokens + tokens
                admitted.set_result(None)
            self._queue.popleft()
