"""What each way of failing means, in the words of every server that pat knows."""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import aiohttp

from pat_tui.domain.inference.chat import ContextOverflow
from pat_tui.domain.nesting import parse_json
from pat_tui.domain.text import one_line, well_formed
from pat_tui.host.key import hide_key

_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length|prompt is too long"
    r"|exceeds? the (available |model's |maximum )?context"
    r"|longer than the (model's )?(context length|maximum (model|allowed) length)"
    r"|exceeds the maximum allowed length",
    re.IGNORECASE,
)
# OpenAI gives these the status of a rate limit, but no wait will end them.
_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded")
# Nor this, a prompt of more tokens than the account may send in a minute. A shorter one can pass.
_OVER_RATE = re.compile(r"Request too large for .{0,300} tokens per min")
# An error in mid-stream has no status. SGLang and vLLM put one in `code`, and OpenAI a word.
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "slow_down": 429, "server_is_overloaded": 503}
_BUSY = (429, 503, 529)
_MOST_READ = 65_536


class ServerError(Exception):
    """An attempt failed. `status` is the HTTP status, where the server gave one.

    It is `free` if the model is known to have done no work. `param` is the parameter at fault.
    """

    def __init__(self, reason: str, status: int | None = None, param: str = "") -> None:
        super().__init__(one_line(well_formed(hide_key(reason)), 300))
        self.status = status
        self.param = well_formed(param)
        self.free = False


class Unreachable(ServerError):
    pass


class ConnectFailed(Unreachable):
    """No connection was made."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.free = True


class ServerTimeout(ServerError):
    pass


class RateLimited(ServerError):
    """The server has too much to do. `wait` is the seconds that it asked for, if it did."""

    wait: float | None = None


class PoolFull(ServerError):
    """llama-server's shared KV pool had no room for a token, which fails every reply in it."""


class QuotaExceeded(ServerError):
    pass


async def refusal(response: aiohttp.ClientResponse) -> Exception:
    data = b""
    while len(data) < _MOST_READ and (more := await response.content.readany()):
        data += more
    text = data.decode(errors="replace")
    try:
        error = parse_json(text)
        error = error.get("error") or error
    except (ValueError, AttributeError):
        error = {"message": response.reason, "body": text}
    fault = reported(error, response.status)
    if isinstance(fault, ServerError):
        fault.free = response.status not in (502, 504, 524)  # a proxy gave up, not the model
    if isinstance(fault, RateLimited):
        fault.wait = retry_after(response.headers, time.time())
    return fault


def reported(error: object, status: int | None = None) -> Exception:
    """For an error that the server put in words, with a `status` or in the middle of a stream."""
    fields = error if isinstance(error, Mapping) else {"message": error}
    detail = json.dumps(error, ensure_ascii=False)
    reason = str(fields.get("message") or fields.get("detail") or detail)
    if status:
        reason = f"HTTP {status}: {reason}"
    elif isinstance(code := fields.get("code"), int) and 400 <= code < 600:
        status = code
    else:
        status = _STATUS_OF_CODE.get(str(code))
    # Not by the message, which may quote an agent.
    if status == 402 or _NO_CREDIT.search(f"{fields.get('type')} {fields.get('code')}"):
        return QuotaExceeded(reason, 402)
    if fields.get("message") == "Context size has been exceeded.":
        return PoolFull(reason, status)
    if _OVER_RATE.search(detail):
        return ContextOverflow()
    if status in _BUSY:
        return RateLimited(reason, status)
    if _OVERFLOW.search(detail):
        return ContextOverflow()
    return ServerError(reason, status, str(fields.get("param") or ""))


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """Seconds, from a number of them, a date, or OpenAI's header in milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("Retry-After", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    with suppress(KeyError, ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["Retry-After"]).timestamp() - now)
    return None


def unreachable(error: aiohttp.ClientError) -> Unreachable:
    if not isinstance(error, aiohttp.ClientConnectorError):
        return Unreachable(str(error) or type(error).__name__)
    refused = isinstance(error.os_error, ConnectionRefusedError | FileNotFoundError)
    return ConnectFailed("nothing is listening" if refused else str(error.os_error))
