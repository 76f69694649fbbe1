"""The cores that verifiers share, whichever run or task they serve."""

import asyncio
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pat_tui.host import hardware


class Cores:
    """First come, first served, so that one who needs them all is not kept waiting for ever."""

    def __init__(self) -> None:
        self._all = self._free = hardware.cores()
        self._queue = asyncio.Lock()
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def taken(self, count: float) -> AsyncIterator[None]:
        count = math.ceil(min(count, self._all))
        async with self._queue:
            while self._free < count:
                self._freed.clear()
                await self._freed.wait()
            self._free -= count
        try:
            yield
        finally:
            self._free += count
            self._freed.set()
