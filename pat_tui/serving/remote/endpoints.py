"""The addresses of a server that pat did not start, and which of them serves each agent."""

import asyncio
import ipaddress
import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import aiohttp
from yarl import URL

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import Usage
from pat_tui.host.key import VARIABLE, bearer
from pat_tui.serving.api.client import ChatClient, ask
from pat_tui.serving.api.errors import (
    ConnectFailed,
    QuotaExceeded,
    RateLimited,
    ServerError,
    ServerTimeout,
)
from pat_tui.serving.remote.throttle import Throttle

REST, _LONGEST_REST = 30.0, 600.0  # seconds before a replica that failed is tried again
_FAILURES = 3  # in a row, and the fault is the replica's and not a request's


class Endpoint:
    """An async context manager. It is `suspect` from a failure until its next reply."""

    def __init__(
        self, number: int, url: str, slots: int, timeout: float, kv_tokens: int | None = None
    ) -> None:
        self.number = number
        self.url = url
        self.throttle = Throttle(slots, kv_tokens or math.inf)
        self.usage = Usage()
        self._timeout = timeout
        self.failures = 0
        self._rest = self._rests_until = 0.0
        self._session = aiohttp.ClientSession(
            headers=bearer(),
            # vLLM and SGLang close an idle connection at 5 s, which would race a new request.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(),  # the client keeps its own
            trust_env=not _is_local(URL(url).host or ""),
        )
        self.client = ChatClient(self._session, url, timeout)

    async def __aenter__(self) -> "Endpoint":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def suspect(self) -> bool:
        return self._rest > 0

    @property
    def rest_left(self) -> float:
        return max(0.0, self._rests_until - time.monotonic())

    async def ask(
        self, path: str, body: Mapping[str, object] | None = None, timeout: float | None = None
    ) -> Any:
        """A `path` that starts with a slash stands beside /v1, and any other within it."""
        base = self.url.removesuffix("/v1") if path.startswith("/") else f"{self.url}/"
        return await ask(self._session, base + path, body, timeout or self._timeout)

    async def metrics(self) -> str:
        """In Prometheus's format. Empty if the server publishes none."""
        url = f"{self.url.removesuffix('/v1')}/metrics"
        with suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(self._timeout), self._session.get(url) as response:
                return await response.text(errors="replace") if response.ok else ""
        return ""

    def answered(self, usage: Usage) -> None:
        self.usage += usage
        self.throttle.answered()
        self.failures, self._rest, self._rests_until = 0, 0.0, 0.0

    def failed(self, fault: ServerError) -> bool:
        """Whether the fault is that of the whole replica, which is then rested."""
        if fault.status and fault.status < 500:
            return False
        if isinstance(fault, RateLimited) and (fault.wait or self.throttle.busy > 1):
            return False
        self.failures += 1
        if self.failures < _FAILURES and not isinstance(fault, ConnectFailed | ServerTimeout):
            return False
        self.rest()
        return True

    def rest(self) -> None:
        if not self.rest_left:
            self._rest = min(2 * self._rest or REST, _LONGEST_REST)
            self._rests_until = time.monotonic() + self._rest

    def explained(self, fault: ServerError) -> PatError:
        if isinstance(fault, QuotaExceeded):
            fix = "The account is out of credit. Add some, or raise its limit."
        elif fault.status in (401, 403):
            fix = f"Set {VARIABLE} to a key that it accepts."
        elif fault.status in (404, 405):
            fix = "Check that --server ends in /v1, and that --model is the server's name for it."
        elif isinstance(fault, RateLimited):
            fix = "Try later, or raise the account's rate limit. --server-timeout adds patience."
        elif isinstance(fault, ServerTimeout):
            fix = "Restart the server. If it is only slow, raise --server-timeout."
        else:
            fix = "Start the server, or correct --server."
        return PatError(f"the server at {self.url} failed: {fault}", fix)


class StickyRouter:
    """An agent stays where its context is cached. It is a guest elsewhere while that one rests."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints = endpoints
        self._home: dict[str, Endpoint] = {}
        self._now: dict[str, Endpoint] = {}

    def of(self, agent: str) -> Endpoint:
        known = (self._home.get(agent), self._now.get(agent))
        chosen = next((endpoint for endpoint in known if endpoint and not endpoint.rest_left), None)
        if not chosen:
            chosen = self._best()
        self._home.setdefault(agent, chosen)
        self._now[agent] = chosen
        return chosen

    def _best(self) -> Endpoint:
        if awake := [endpoint for endpoint in self._endpoints if not endpoint.rest_left]:
            load = Counter(self._now.values())
            return min(awake, key=lambda endpoint: load[endpoint] / endpoint.throttle.limit)
        return min(self._endpoints, key=lambda endpoint: endpoint.failures)

    def forget(self, agent: str) -> None:
        self._home.pop(agent, None)
        self._now.pop(agent, None)


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
