"""Leasing GPUs and cores. A lease is a lock on a file, so it holds against other runs too."""

import asyncio
import fcntl
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager
from typing import Generic, TypeVar

from pat_tui.host.folders import cache_folder

T = TypeVar("T")

_POLL_SECONDS = 0.1


class Leases(Generic[T]):
    """`items` are keyed by a name that is the same in every process."""

    def __init__(self, items: Mapping[str, T]) -> None:
        self._items = items
        self._queue = asyncio.Lock()

    @asynccontextmanager
    async def leased(self, count: int) -> AsyncIterator[list[T]]:
        with ExitStack() as held:
            taken: list[T] = []
            if count:
                async with self._next_in_line():
                    while len(taken := self._take(count, held)) < count:
                        held.close()  # or two runs could each hold what the other waits for
                        await asyncio.sleep(_POLL_SECONDS)
            yield taken

    @asynccontextmanager
    async def _next_in_line(self) -> AsyncIterator[None]:
        """Queues across processes too, or a run with a backlog would starve all others."""
        backlog = self._queue.locked()
        async with self._queue:
            await asyncio.sleep(2 * _POLL_SECONDS if backlog else 0)  # lets another run go first
            with ExitStack() as place:
                while not _lock(f"{max(self._items)}.line", place):
                    place.close()
                    await asyncio.sleep(_POLL_SECONDS)
                yield

    def _take(self, count: int, held: ExitStack) -> list[T]:
        taken: list[T] = []
        for name, item in self._items.items():
            if len(taken) < count and _lock(name, held):
                taken.append(item)
        return taken


def _lock(name: str, held: ExitStack) -> bool:
    file = held.enter_context((cache_folder("leases") / name).open("w"))
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
