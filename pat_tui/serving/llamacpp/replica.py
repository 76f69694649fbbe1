"""Keeping one llama-server up: it is started again when it dies or hangs."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.units import plural
from pat_tui.serving.llamacpp.server import OutOfMemory, Server, ServerConfig, start_server
from pat_tui.serving.scheduling.scheduler import Scheduler
from pat_tui.serving.scheduling.state import SchedulerState
from pat_tui.serving.weights.model_files import change_in

Report = Callable[[str], None]

_RESTART_PAUSES = (0.0, 2.0, 10.0)
_LOOK_SECONDS = 0.5


@dataclass
class Share:
    seconds: float = 0.0


class Meter:
    """Splits a replica's busy time evenly among the turns that it is working on."""

    def __init__(self) -> None:
        self._busy = 0
        self._each = 0.0
        self._at = 0.0

    @contextmanager
    def share(self) -> Iterator[Share]:
        share, start = Share(), self._advance(+1)
        try:
            yield share
        finally:
            share.seconds = self._advance(-1) - start

    def _advance(self, change: int) -> float:
        now = time.monotonic()
        if self._busy:
            self._each += (now - self._at) / self._busy
        self._busy += change
        self._at = now
        return self._each


class Replica:
    def __init__(
        self, number: int, launch: ServerConfig, socket: Path, log: Path, report: Report
    ) -> None:
        self.number = number
        self.launch = launch
        self.log = log
        self.meter = Meter()
        self.usage = Usage()
        self.server: Server | None = None
        self._socket = socket
        self._report = report
        self._running = AsyncExitStack()
        self._broken = asyncio.Event()
        self._has_shrunk = False

    async def start(self) -> Server:
        """With a smaller cache if memory runs out. The context stays: agents would notice that."""
        while True:
            try:
                self.server = await self._running.enter_async_context(
                    start_server(self.launch, self._socket, self.log)
                )
                return self.server
            except OutOfMemory:
                if not self._shrink():
                    raise

    def offer_slots(self, state: SchedulerState) -> None:
        plan = self.launch.plan
        state.add_replica(self.number, plan.slots, plan.spare_slots, self.launch.kv_tokens)

    def _shrink(self) -> bool:
        """First by a tenth of the pool, as the estimate should be near. Then by thirds of all."""
        plan, pool, context = self.launch.plan, self.launch.kv_tokens, self.launch.context
        gently = not self._has_shrunk and pool > context
        slots = plan.slots if gently else max(1, plan.slots * 2 // 3)
        spare = plan.spare_slots if gently else plan.spare_slots * 2 // 3
        tokens = max(context, pool * 9 // 10 if gently else pool * 2 // 3)
        if (slots, spare, tokens) == (plan.slots, plan.spare_slots, pool):
            return False
        smaller = {"slots": slots, "spare_slots": spare, "kv_tokens": tokens}
        self.launch = replace(self.launch, plan=plan.model_copy(update=smaller))
        self._has_shrunk = True
        size = f"{plural(slots, 'slot')} and {tokens:,} tokens"
        self._report(f"Replica {self.number} ran out of memory; trying {size}.")
        return True

    async def stop(self) -> None:
        self.server = None
        await self._running.aclose()

    def condemn(self, server: Server, scheduler: Scheduler, reason: str) -> None:
        """Takes its slots off the board. Of the many turns that see one failure, the first acts."""
        if self.server is server:
            self.server = None
            scheduler.state.drop_replica(self.number)
            self._report(f"Replica {self.number} failed ({reason}); restarting it.")
            if server.is_starved():
                self._shrink()
            self._broken.set()

    async def keep_up(self, scheduler: Scheduler, model_hash: str | None) -> PatError:
        """Returns only when the server cannot be started again, with the reason."""
        while True:
            await self._broken.wait()
            self._broken.clear()
            await self.stop()
            for pause in _RESTART_PAUSES:
                await asyncio.sleep(pause)
                # Overwriting its file ends a server. The next must not come up with other weights.
                while await asyncio.to_thread(change_in, self.launch.weights, model_hash):
                    await asyncio.sleep(_LOOK_SECONDS)
                try:
                    await self.start()
                    break
                except PatError as error:
                    failure = error
            else:
                self._report(f"Replica {self.number} cannot be restarted. See {self.log}.")
                return failure
            self.offer_slots(scheduler.state)
            scheduler.reconsider()
