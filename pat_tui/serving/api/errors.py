"""The ways in which a request can fail, and how to tell them from each provider's errors."""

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
from pat_tui.serving.api.own_words import own_words

_OVERFLOW_CODE = re.compile(r"exceed_context_size|context_length_exceeded")
_OVERFLOW = re.compile(
    rf"(?<!['\"`])({_OVERFLOW_CODE.pattern})|maximum context length|prompt is too long"
    r"|exceeds? the (available |model's |maximum ){0,2}context"
    r"|longer than the (model's )?(context length|maximum (model|allowed) length)"
    r"|exceeds the maximum allowed length",
    re.IGNORECASE,
)
_SUBJECT = re.compile(r"([\w']+ ){0,3}")  # such as "the input length ", before "exceeds"
_TOKEN_COUNT = re.compile(r"\d tokens|length (of )?\d")
# Ollama passes on the errors of Go's XML and JSON readers as they are.
_PARSING = re.compile(
    r"(?<!-)\bpars(e|er|ing)\b|syntax error|^EOF\b|unexpected (end of|token)|expected element"
    r"|invalid (character|diff)|does not match the expected|unterminated string|JSONDecodeError"
    r"|expecting value|(invalid|incomplete|malformed) (\w+ )?tool.call(?!.id)|tool_use_failed",
    re.IGNORECASE,
)
_CALL = re.compile(r"(tool|function).(call|use)", re.IGNORECASE)
# llama-server shows the template's source, and then what the template raised.
_TEMPLATE = re.compile(
    r"(?:Unable to generate parser for this template\.[\w ]*:)?"
    r"[\s-]*While executing .*?Error: (?:Jinja Exception: )?(.*)",
    re.DOTALL,
)
# OpenAI gives these the status of a rate limit, but no wait will end them.
_QUOTA = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_exceeded")
# A prompt of more tokens than the account may send in a minute. Only a shorter one can pass.
_OVER_RATE = re.compile(r"Request too large for .{0,300} tokens per min")
# An error in mid-stream has no status. SGLang and vLLM put one in `code`, and OpenAI a word.
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "slow_down": 429, "server_is_overloaded": 503}
_RATE_LIMITED = (429, 503, 529)
_MAX_BODY_BYTES = 65_536


class ServerError(Exception):
    """An attempt failed. `status` is the HTTP status, and `param` the parameter it objects to.

    `words` is what the server said, without what it quoted. Only they may be searched.
    """

    free = False  # whether the model is known to have done no work, so that nothing is billed

    def __init__(
        self, reason: str, status: int | None = None, param: str = "", words: str = ""
    ) -> None:
        super().__init__(one_line(well_formed(hide_key(reason)), 300))
        self.status = status
        self.param = well_formed(param)
        self.words = well_formed(hide_key(words))


class Unreachable(ServerError):
    """The connection failed."""


class ConnectFailed(Unreachable):
    """No connection was made."""

    free = True


class ServerTimeout(ServerError):
    """The server sent nothing for too long."""


class RateLimited(ServerError):
    """The server has too much to do. `wait` is the seconds that it asked for, if it did."""

    wait: float | None = None


class ParserFailed(ServerError):
    """The server could not read the call that its model wrote. Another sample may pass."""


class TemplateFailed(ServerError):
    """The chat template refused the request, as it will every time."""


class PoolFull(ServerError):
    """llama-server's shared KV pool had no room for a token, which fails every reply in it."""


class QuotaExceeded(ServerError):
    """The account is out of credit."""


async def refusal(response: aiohttp.ClientResponse) -> Exception:
    """The exception for a response whose status is not 200."""
    data = b""
    while len(data) < _MAX_BODY_BYTES and (more := await response.content.readany()):
        data += more
    text = data.decode(errors="replace")
    try:
        error = parse_json(text)
        error = error.get("error") or error
    except (ValueError, AttributeError):
        error = {"message": response.reason, "body": text}
    failure = reported(error, response.status)
    if isinstance(failure, ServerError) and not isinstance(failure, ParserFailed):
        failure.free = response.status not in (502, 504, 524)  # a proxy gave up, not the model
    if isinstance(failure, RateLimited):
        failure.wait = retry_after(response.headers, time.time())
    return failure


def reported(error: object, status: int | None = None) -> Exception:
    """The exception for a server's error object. One sent in mid-stream has no `status`."""
    fields = error if isinstance(error, Mapping) else {"message": error}
    detail = json.dumps(error, ensure_ascii=False)
    reason = str(fields.get("message") or fields.get("detail") or detail)
    if template := _TEMPLATE.match(reason):
        reason = f"the chat template failed: {template[1]}"
    texts = [own_words(str(text)) for text in (reason, _inner_error(fields)) if text]
    words, kind = " ".join(texts), f"{fields.get('type')} {fields.get('code')}"
    if status:
        reason = f"HTTP {status}: {reason}"
    elif isinstance(code := fields.get("code"), int) and 400 <= code < 600:
        status = code
    else:
        status = _STATUS_OF_CODE.get(str(code))
    # The message is not searched for a quota, since it may quote an agent.
    if status == 402 or _QUOTA.search(kind):
        return QuotaExceeded(reason, 402)
    if fields.get("message") == "Context size has been exceeded.":
        return PoolFull(reason, status)
    over_rate = status in (None, 413, 429) and _OVER_RATE.search(words)
    if status in _RATE_LIMITED and not over_rate:
        return RateLimited(reason, status)
    if (
        over_rate
        or _OVERFLOW_CODE.search(kind)
        or any(_says_overflow(text, status) for text in texts)
    ):
        return ContextOverflow()
    if template:
        return TemplateFailed(reason, status, words=words)
    if _is_parsers(f"{words} {kind}", status):
        return ParserFailed(reason, status)
    return ServerError(reason, status, str(fields.get("param") or ""), words)


def _inner_error(fields: Mapping[str, object]) -> object:
    """A provider's error as a router passes it on, or a body that was not JSON."""
    metadata = fields.get("metadata")
    return metadata.get("raw") if isinstance(metadata, Mapping) else fields.get("body")


def _is_parsers(words: str, status: int | None) -> bool:
    """With status 400, what could not be parsed may be the request, unless it is a call."""
    possible = status in (None, 500) or (status == 400 and _CALL.search(words))
    return bool(possible and _PARSING.search(words))


def _says_overflow(words: str, status: int | None) -> bool:
    """An error that does not blame the request must begin with the overflow, or give a count."""
    found = _OVERFLOW.search(words)
    if not found or _PARSING.search(before := words[: found.start()]):
        return False
    blames_request = status is not None and status < 500
    return blames_request or bool(_SUBJECT.fullmatch(before) or _TOKEN_COUNT.search(words))


def retry_after(headers: Mapping[str, str], now: float) -> float | None:
    """The seconds to wait, from Retry-After (seconds or a date) or OpenAI's retry-after-ms."""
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
