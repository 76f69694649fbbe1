"""Carries out the policy's decisions in the event loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from pat_tui.domain.inference.chat import TurnWithdrawn
from pat_tui.serving.scheduling.order import by_urgency
from pat_tui.serving.scheduling.policy import Grant, Preempt, decide, next_change
from pat_tui.serving.scheduling.state import SchedulerState, Slot

Park = Callable[[Slot], Awaitable[None]]


class Preempted(Exception):
    """The lease was ended to keep the KV pool from filling. The turn has to be asked for again."""


@dataclass
class Lease:
    """`warm` if the slot holds the agent's context.

    Set `size` once the turn has succeeded. Clear `loaded` while the slot lacks the context.
    """

    slot: Slot
    warm: bool
    waited: float = 0.0
    size: int | None = None
    loaded: bool = True
    deadline: asyncio.Timeout | None = field(default=None, repr=False)


class Scheduler:
    def __init__(self, state: SchedulerState, park: Park | None = None) -> None:
        self.state = state
        self._park = park
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[str, asyncio.Future[Lease]] = {}
        self._leases: dict[Slot, Lease] = {}
        self._parking: set[asyncio.Task[None]] = set()
        self._due = False
        self._timer: asyncio.TimerHandle | None = None
        self._failure: BaseException | None = None

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def generating(self) -> list[str]:
        return [player.id for player in self.state.players.values() if player.phase == "model"]

    def by_urgency(self) -> list[str]:
        return by_urgency(self.state, self._loop.time())

    def join(self, agent: str, team: str, turns: int) -> None:
        """Between the agent's turns, like `pause` and `leave`."""
        self.state.join(agent, team, turns, self._loop.time())
        self.reconsider()

    def pause(self, agent: str) -> None:
        self.state.pause(agent)
        self.reconsider()

    def leave(self, agent: str) -> None:
        self.state.leave(agent)
        self.reconsider()

    def withdraw(self, agent: str) -> None:
        """If the agent is waiting for a slot, its wait ends with TurnWithdrawn."""
        self._refuse(agent, TurnWithdrawn())

    def fail(self, failure: BaseException) -> None:
        """No slot will ever come."""
        self._failure = failure
        for agent in list(self._waiting):
            self._refuse(agent, failure)

    @asynccontextmanager
    async def lease(self, agent: str, tokens: int = 0) -> AsyncIterator[Lease]:
        """A slot with room for this many tokens. The block may be ended with Preempted."""
        if self._failure:
            raise self._failure
        asked = self._loop.time()
        granted = self._waiting[agent] = self._loop.create_future()
        self.state.request(agent, asked, tokens)
        self.reconsider()
        deadline = asyncio.timeout(None)
        try:
            # Shielded, so that a slot granted in the moment of a cancellation is not lost.
            lease = await asyncio.shield(granted)
            lease.waited = self._loop.time() - asked
            if lease.slot.state == "preempted":
                lease.loaded = lease.warm
                raise Preempted
            async with deadline as lease.deadline:
                yield lease
        except TimeoutError:
            if not deadline.expired():
                raise
            raise Preempted from None
        finally:
            if self._waiting.pop(agent, None) or granted.exception():
                self.state.withdraw(agent, self._loop.time())
            else:
                self._release(agent, granted.result())
            self.reconsider()

    def reserve(self, lease: Lease, tokens: int) -> None:
        """Changes the slot's part of the pool. If that overfills it, others have to give way."""
        lease.slot.tokens = tokens
        self.reconsider()

    def has_room(self, lease: Lease, tokens: int) -> bool:
        return tokens - lease.slot.tokens <= max(0, self.state.free_tokens(lease.slot.replica))

    def reconsider(self) -> None:
        """Decides once for all the events of this pass of the loop."""
        if not self._due:
            self._due = True
            self._loop.call_soon(self._decide)

    async def close(self) -> None:
        self._due = True  # for good
        if self._timer:
            self._timer.cancel()
        for task in self._parking:
            task.cancel()
        await asyncio.gather(*self._parking, return_exceptions=True)

    def _refuse(self, agent: str, reason: BaseException) -> None:
        if granted := self._waiting.pop(agent, None):
            self.state.withdraw(agent, self._loop.time())
            granted.set_exception(reason)

    def _release(self, agent: str, lease: Lease) -> None:
        del self._leases[lease.slot]
        self.state.release(agent, lease.slot, lease.size, self._loop.time())
        if not lease.loaded:
            self.state.abandon(lease.slot)

    def _decide(self) -> None:
        self._due = False
        if self._timer:
            self._timer.cancel()
        state, now = self.state, self._loop.time()
        if not self._waiting and all(state.free_tokens(each) >= 0 for each in state.replicas):
            return
        for decision in decide(state, now):
            if isinstance(decision, Grant):
                self._grant(decision, now)
            elif isinstance(decision, Preempt):
                decision.slot.state = "preempted"
                if deadline := self._leases[decision.slot].deadline:
                    deadline.reschedule(now)
            else:
                state.vacate(decision.slot)
                task = self._loop.create_task(self._vacate(decision.slot))
                self._parking.add(task)
                task.add_done_callback(self._parking.discard)
        if (when := next_change(state, now)) is not None:
            self._timer = self._loop.call_at(when + 0.001, self.reconsider)

    def _grant(self, grant: Grant, now: float) -> None:
        slot, player = grant.slot, grant.player
        lease = self._leases[slot] = Lease(slot, warm=slot.resident is player)
        self.state.grant(player, slot, now, grant.ahead_of)
        self._waiting.pop(player.id).set_result(lease)

    async def _vacate(self, slot: Slot) -> None:
        try:
            if self._park:
                await self._park(slot)
        except Exception as failure:
            self.fail(failure)
        finally:
            self.state.vacated(slot)
            self.reconsider()
