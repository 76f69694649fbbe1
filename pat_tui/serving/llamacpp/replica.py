"""Keeping one llama-server up: it is started again when it dies or hangs."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.units import plural
from pat_tui.serving.llamacpp.server import OutOfMemory, Server, ServerConfig, start_server
from pat_tui.serving.scheduling.scheduler import Scheduler
from pat_tui.serving.scheduling.state import SchedulerState
from pat_tui.serving.weights.model_files import change_in

Report = Callable[[str], None]  # takes the text of an incident

_RESTART_PAUSES = (0.0, 2.0, 10.0)
_POLL_SECONDS = 0.5


class BusyClock:
    """A clock that runs at 1/n speed during n turns, so that they share a replica's time evenly."""

    def __init__(self) -> None:
        self._turns = 0
        self._seconds = 0.0
        self._last_change = 0.0

    def add_turns(self, change: int) -> float:
        """Records that turns began or ended, and returns the clock's reading."""
        now = time.monotonic()
        if self._turns:
            self._seconds += (now - self._last_change) / self._turns
        self._turns += change
        self._last_change = now
        return self._seconds


class Replica:
    def __init__(
        self, number: int, config: ServerConfig, socket: Path, log: Path, report: Report
    ) -> None:
        self.number = number
        self.config = config
        self.log = log
        self.clock = BusyClock()
        self.usage = Usage()
        self.server: Server | None = None
        self._socket = socket
        self._report = report
        self._running = AsyncExitStack()
        self._broken = asyncio.Event()
        self._has_shrunk = False

    async def start(self) -> Server:
        """Starts the server, with a smaller KV pool if memory runs out, but the same context."""
        while True:
            try:
                self.server = await self._running.enter_async_context(
                    start_server(self.config, self._socket, self.log)
                )
                return self.server
            except OutOfMemory:
                if not self._shrink():
                    raise

    def add_slots_to(self, state: SchedulerState) -> None:
        plan = self.config.plan
        state.add_replica(self.number, plan.slots, plan.spare_slots, self.config.kv_tokens)

    def _shrink(self) -> bool:
        """Cuts the pool by a tenth at first, then pool and slots by thirds. False if it cannot."""
        plan, pool, context = self.config.plan, self.config.kv_tokens, self.config.context
        only_pool = not self._has_shrunk and pool > context
        slots = plan.slots if only_pool else max(1, plan.slots * 2 // 3)
        spare = plan.spare_slots if only_pool else plan.spare_slots * 2 // 3
        tokens = max(context, pool * 9 // 10 if only_pool else pool * 2 // 3)
        if (slots, spare, tokens) == (plan.slots, plan.spare_slots, pool):
            return False
        smaller = {"slots": slots, "spare_slots": spare, "kv_tokens": tokens}
        self.config = replace(self.config, plan=plan.model_copy(update=smaller))
        self._has_shrunk = True
        size = f"{plural(slots, 'slot')} and {tokens:,} tokens"
        self._report(f"Replica {self.number} ran out of memory; trying {size}.")
        return True

    async def stop(self) -> None:
        self.server = None
        await self._running.aclose()

    def mark_failed(self, server: Server, scheduler: Scheduler, reason: str) -> None:
        """Withdraws its slots and asks for a restart. Only the first call for a server acts."""
        if self.server is server:
            self.server = None
            scheduler.state.drop_replica(self.number)
            self._report(f"Replica {self.number} failed ({reason}); restarting it.")
            if server.ran_out_of_memory():
                self._shrink()
            self._broken.set()

    async def supervise(self, scheduler: Scheduler, model_hash: str | None) -> PatError:
        """Restarts the server after each failure. Returns the reason once it no longer can."""
        while True:
            await self._broken.wait()
            self._broken.clear()
            await self.stop()
            for pause in _RESTART_PAUSES:
                await asyncio.sleep(pause)
                # Overwriting its file ends a server. The next must not load other weights.
                while await asyncio.to_thread(change_in, self.config.weights, model_hash):
                    await asyncio.sleep(_POLL_SECONDS)
                try:
                    await self.start()
                    break
                except PatError as error:
                    failure = error
            else:
                self._report(f"Replica {self.number} cannot be restarted. See {self.log}.")
                return failure
            self.add_slots_to(scheduler.state)
            scheduler.schedule()
