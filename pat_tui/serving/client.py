"""One attempt at a streamed reply, and what each kind of failure means."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import aiohttp

from pat_tui.domain.chat import ChatRequest, ContextOverflow, Reply
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration
from pat_tui.serving.stream import BrokenStream, ReplyStream
from pat_tui.serving.wire import Manners, chat_body

_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length"
    r"|exceeds? the (available|model's|maximum) context|prompt is too long",
    re.IGNORECASE,
)
# While a server answers others, a request may wait in its queue this many times the timeout.
_QUEUED = 10


class ServerFault(Exception):
    """An attempt failed. `status` is the HTTP status, where the server gave one."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(one_line(reason, 300))
        self.status = status


class Unreachable(ServerFault):
    pass


class Silent(ServerFault):
    pass


class ChatClient:
    def __init__(self, session: aiohttp.ClientSession, url: str, timeout: float) -> None:
        self._session = session
        self._url = f"{url}/chat/completions"
        self._timeout = timeout
        self._heard = 0.0

    @property
    def has_answered(self) -> bool:
        return self._heard > 0

    async def chat(self, request: ChatRequest, manners: Manners, **extra: object) -> Reply:
        start, stream = time.monotonic(), ReplyStream()
        try:
            async with (
                self._listening() as hear,
                self._session.post(
                    self._url, json=chat_body(request, manners) | extra, allow_redirects=False
                ) as response,
            ):
                if response.status != 200:
                    raise await refusal(response)
                async for data in response.content.iter_any():
                    if stream.feed(data):
                        hear()
                    if stream.done:
                        break
            return stream.reply(request, time.monotonic() - start)
        except TimeoutError:
            raise Silent(f"no answer for {format_duration(self._timeout)}") from None
        except aiohttp.ClientConnectionError as error:
            raise Unreachable(describe(error)) from error
        except (aiohttp.ClientError, BrokenStream) as error:
            raise _fault(str(error), str(error)) from error

    @asynccontextmanager
    async def _listening(self) -> AsyncIterator[Callable[[], None]]:
        """Times out when the whole server has been silent, or this request for far longer."""
        loop = asyncio.get_running_loop()
        own = loop.time()
        timer: asyncio.TimerHandle

        def hear() -> None:
            nonlocal own
            own = self._heard = loop.time()

        def check() -> None:
            nonlocal timer
            due = min(max(own, self._heard) + self._timeout, own + _QUEUED * self._timeout)
            if due <= loop.time():
                deadline.reschedule(due)
            else:
                timer = loop.call_at(due, check)

        async with asyncio.timeout(None) as deadline:
            timer = loop.call_later(self._timeout, check)
            try:
                yield hear
            finally:
                timer.cancel()


async def refusal(response: aiohttp.ClientResponse) -> Exception:
    text = (await response.content.read(8192)).decode(errors="replace")
    try:
        error = json.loads(text)
        error = error.get("error", error)
        reason = error["message"] if isinstance(error, Mapping) else error
    except (ValueError, LookupError, AttributeError, RecursionError):
        reason = response.reason
    return _fault(text, f"HTTP {response.status}: {reason}", response.status)


def describe(error: aiohttp.ClientError) -> str:
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError | FileNotFoundError)
        return "nothing is listening" if refused else str(error.os_error)
    return str(error) or type(error).__name__


def _fault(text: str, reason: str, status: int | None = None) -> Exception:
    return ContextOverflow() if _OVERFLOW.search(text) else ServerFault(reason, status)
