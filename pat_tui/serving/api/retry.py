"""Retrying a failed reply, for both kinds of pool."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from pat_tui.domain.errors import ReplyFailed
from pat_tui.domain.experiment.teams import later_seed
from pat_tui.domain.inference.chat import ChatRequest, Reply
from pat_tui.serving.api.errors import (
    ParserFailed,
    ServerError,
    ServerTimeout,
    TemplateFailed,
    Unreachable,
)

PAUSES = (1.0, 2.0, 4.0, 8.0, 15.0)
_SEED_STEP = 100_003
_SERVER_WIDE = (301, 302, 307, 308, 401, 402, 403, 404, 405, 429, 502, 503, 504)


async def with_retries(
    attempt: Callable[[ChatRequest], Awaitable[Reply]], request: ChatRequest, *, timeouts: int
) -> Reply:
    """Raises ServerError if the whole server keeps failing, and ReplyFailed if this request."""
    pauses = iter(PAUSES)
    while True:
        try:
            return await attempt(request)
        except ServerError as error:
            timeouts -= isinstance(error, ServerTimeout)
            pause = next(pauses, None) if timeouts and _may_pass(error) else None
            if pause is None:
                if isinstance(error, Unreachable | ServerTimeout) or error.status in _SERVER_WIDE:
                    raise
                raise ReplyFailed(
                    f"the model's server could not answer: {error}",
                    "See the server's log. It must stream chat completions with tool calls.",
                ) from error
            if isinstance(error, ParserFailed):  # the server is well, so waiting gains nothing
                pause = 0
        # Otherwise a reply that broke the server would be sampled again.
        request = replace(request, seed=later_seed(request.seed, _SEED_STEP))
        await asyncio.sleep(pause)


def _may_pass(error: ServerError) -> bool:
    if isinstance(error, ParserFailed | TemplateFailed):
        return isinstance(error, ParserFailed)
    status = error.status or 500
    return status >= 500 or status in (408, 409, 429)
