"""Charges every attempt at a reply, and keeps a run or a whole sweep under its spend limit."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.plan import Plan
from pat_tui.domain.inference.chat import ChatRequest, ContextOverflow, Reply, TurnWithdrawn, Usage
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import cost, total_spending, worst_cost
from pat_tui.serving.api.errors import ServerError
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.writer import Writer


def cap_of(home: ExperimentFolder, plan: Plan, given: float | None) -> float | None:
    """The limit in dollars: --dollars if `given`, or else the last one. It is never lifted."""
    specs = [cell.spec for cell in plan.cells]
    stored = [status.spending for status in home.run_statuses()]
    total = total_spending(stored)
    limit = specs[0].model_copy(update={"dollars": given}).cap or (total.cap if total else None)
    limit = limit or next((spec.cap for spec in specs if spec.cap), None)
    if limit and not (all(stored) and all(spec.model.prices for spec in specs)):
        raise BadInput(
            f"{home.path} has no token prices for some or all of its work, so it cannot be capped",
            "Give --prices, as well as --dollars, from the start and to every extension.",
        )
    if limit and not plan.is_sweep and home.parent_sweep:
        raise BadInput("a cap is that of the whole sweep", f"Resume {home.path.parent}.")
    return limit


class SpendLimiter:
    """Reserves each request's worst cost before it is sent.

    `spent` is what earlier engines may have spent. `on_reached` is called at most once, with the
    cost that did not fit.
    """

    def __init__(
        self, limit: float | None, spent: float, on_reached: Callable[[float], None]
    ) -> None:
        self._limit = limit
        self._committed = spent
        self._on_reached = on_reached
        self._in_flight = 0
        self._reached = False
        self._queue = asyncio.Lock()  # first come, first served, so that long prompts get a turn
        self._released = asyncio.Event()

    async def reserve(self, worst: float) -> None:
        """Waits while requests in flight may yet leave enough. Raises TurnWithdrawn if not."""
        async with self._queue:
            while self._limit and not self._reached and self._committed + worst > self._limit:
                if self._in_flight:
                    self._released.clear()
                    await self._released.wait()
                else:
                    self._reached = True
                    self._on_reached(worst)
            if self._reached:
                raise TurnWithdrawn
            self._committed += worst
            self._in_flight += 1

    def release(self, worst: float, charged: float) -> None:
        self._committed += charged - worst
        self._in_flight -= 1
        self._released.set()


class CostTracker:
    """One run's charges. Each is stored at its worst before it is sent, so a crash loses none."""

    def __init__(self, limiter: SpendLimiter, prices: TokenPrices, writer: Writer) -> None:
        self._limiter = limiter
        self._prices = prices
        self._writer = writer
        self._last: dict[str, tuple[ChatRequest, Usage]] = {}

    async def bill(
        self, agent: str, request: ChatRequest, send: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        worst = worst_cost(self._prices, request, self._last.get(agent))
        key, dollars = uuid.uuid4().hex, None
        await self._limiter.reserve(worst)
        try:
            await self._writer.charge(key, agent, worst)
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
            self._limiter.release(worst, worst if dollars is None else dollars)
            if dollars is not None:
                self._writer.confirm_charge(key, dollars)

    def forget(self, agent: str) -> None:
        self._last.pop(agent, None)
