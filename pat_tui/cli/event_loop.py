"""Calling the engine's async functions from a command."""

import asyncio
import signal
from collections.abc import Awaitable
from types import FrameType
from typing import TypeVar

T = TypeVar("T")


def run_async(work: Awaitable[T]) -> T:
    """Like `asyncio.run`, except that Ctrl-C also interrupts a blocking download or build."""

    async def interruptible() -> T:
        task, cancel = asyncio.current_task(), signal.getsignal(signal.SIGINT)

        def interrupt(number: int, frame: FrameType | None) -> None:
            # Raising in another task, or in the loop itself, would end in a traceback or a hang.
            if asyncio.current_task() is task:
                raise KeyboardInterrupt
            assert callable(cancel)
            cancel(number, frame)

        if callable(cancel):  # otherwise the signal is ignored, as in a background job
            signal.signal(signal.SIGINT, interrupt)
        try:
            return await work
        finally:
            signal.signal(signal.SIGINT, cancel)

    return asyncio.run(interruptible())
