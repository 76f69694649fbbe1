"""Charging every attempt at a reply, and keeping a run or a whole sweep under its cap."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable

from pat_tui.domain.inference.chat import ChatRequest, ContextOverflow, Reply, TurnWithdrawn, Usage
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import cost, worst_cost
from pat_tui.serving.api.errors import ServerError
from pat_tui.store.writer import Writer


class SpendLimiter:
    """`spent` is what earlier engines may have spent. `on_empty` is called at most once."""

    def __init__(self, cap: float | None, spent: float, on_empty: Callable[[float], None]) -> None:
        self._cap = cap
        self._committed = spent
        self._on_empty = on_empty
        self._in_flight = 0
        self._empty = False
        self._queue = asyncio.Lock()  # first come, first served, so that long prompts get a turn
        self._released = asyncio.Event()

    async def reserve(self, most: float) -> None:
        """Waits while requests in flight may yet leave room."""
        async with self._queue:
            while self._cap and not self._empty and self._committed + most > self._cap:
                if self._in_flight:
                    self._released.clear()
                    await self._released.wait()
                else:
                    self._empty = True
                    self._on_empty(most)
            if self._empty:
                raise TurnWithdrawn
            self._committed += most
            self._in_flight += 1

    def release(self, most: float, charged: float) -> None:
        self._committed += charged - most
        self._in_flight -= 1
        self._released.set()


class CostTracker:
    """One run's charges. Each is stored at its worst before it is sent, so a crash loses none."""

    def __init__(self, limiter: SpendLimiter, prices: TokenPrices, writer: Writer) -> None:
        self._limiter = limiter
        self._prices = prices
        self._writer = writer
        self._last: dict[str, tuple[ChatRequest, Usage]] = {}

    async def pay(
        self, agent: str, request: ChatRequest, send: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        most = worst_cost(self._prices, request, self._last.get(agent))
        key, dollars = uuid.uuid4().hex, None
        await self._limiter.reserve(most)
        try:
            await self._writer.charge(key, agent, most)
            reply = await send()
            if not reply.usage_estimated:
                dollars = cost(self._prices, reply.usage)
                self._last[agent] = request, reply.usage
            return reply
        except (ContextOverflow, ServerError) as fault:
            if isinstance(fault, ContextOverflow) or fault.free:
                dollars = 0.0
            raise
        finally:
            self._limiter.release(most, most if dollars is None else dollars)
            if dollars is not None:
                self._writer.confirm_charge(key, dollars)

    def forget(self, agent: str) -> None:
        self._last.pop(agent, None)
