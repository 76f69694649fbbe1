"""Calling the engine's async functions from a command."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


def run_async(work: Awaitable[T]) -> T:
    """Like `asyncio.run`, except that Ctrl-C raises KeyboardInterrupt at once.

    `asyncio.run` turns it into a cancellation, which a blocking download or build would not see.
    """
    with asyncio.Runner() as runner:
        return runner.get_loop().run_until_complete(work)
