"""The cores that verifiers share, whichever run or task they serve."""

import asyncio
import math
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager


def set_aside(
    cores: Sequence[Sequence[int]], wanted: int
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Splits the processors into `wanted` for timed verifiers, and the others.

    Both are empty if that would take over half. `cores` lists each core's threads, which share
    its caches, and so are kept together where there are enough cores.
    """
    if not 0 < wanted <= len(cores) // 2:
        cores = [[thread] for core in cores for thread in core]
    if not 0 < wanted <= len(cores) // 2:
        return (), ()
    others = sorted(thread for core in cores[:-wanted] for thread in core)
    return tuple(core[0] for core in cores[-wanted:]), tuple(others)


class Cores:
    """A count of free cores. First come, first served, so a request for all is not starved."""

    def __init__(self, count: int) -> None:
        self._all = self._free = count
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
