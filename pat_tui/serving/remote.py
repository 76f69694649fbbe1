"""A running OpenAI-compatible server that pat did not start."""

import asyncio
import ipaddress
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

import aiohttp
from pydantic import BaseModel
from yarl import URL

from pat_tui.domain.chat import ChatRequest, Reply, Service, Usage
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.machine import ReplicaSample, ServingSample
from pat_tui.domain.spec import ModelSpec, RemoteServing
from pat_tui.serving.client import ChatClient, ServerFault, Silent, Unreachable, describe, refusal
from pat_tui.serving.retry import with_retries
from pat_tui.serving.scheduling.board import Board
from pat_tui.serving.scheduling.scheduler import Scheduler
from pat_tui.serving.wire import Manners

_LISTING_SECONDS = 10.0


@dataclass(frozen=True)
class Offer:
    """A model that a server lists. Only some servers give its context size."""

    name: str
    context: int | None


class _Meta(BaseModel):
    n_ctx: int | None = None


class _Entry(BaseModel):
    id: str
    max_model_len: int | None = None
    meta: _Meta | None = None


class _Listing(BaseModel):
    data: list[_Entry]


def server_url(text: str) -> str:
    example = "such as http://localhost:8080/v1"
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise BadInput(f"--server {text} is not a web address", f"Give one {example}.")
    if url.user or url.password or url.query_string:
        raise BadInput(
            "--server is stored with the run, so it must not hold a password or a query",
            f"Put the key in PAT_API_KEY, and give an address {example}.",
        )
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    return str(url.with_path(path or "/v1"))


async def offers(url: str, timeout: float) -> list[Offer]:
    """Checks that the server answers. One that keeps no list of models offers none."""
    seconds = min(timeout, _LISTING_SECONDS)
    try:
        async with (
            asyncio.timeout(seconds),
            _session(url) as session,
            session.get(f"{url}/models", allow_redirects=False) as response,
        ):
            if response.status in (401, 403):
                raise _explained(url, await refusal(response))
            listing = _Listing.model_validate_json(await response.read())
    except TimeoutError:
        raise _explained(url, Silent(f"no answer for {seconds:g}s")) from None
    except aiohttp.ClientError as error:
        raise _explained(url, Unreachable(describe(error))) from error
    except ValueError:
        return []
    return [
        Offer(entry.id, entry.max_model_len or (entry.meta.n_ctx if entry.meta else None))
        for entry in listing.data
    ]


@asynccontextmanager
async def open_remote(serving: RemoteServing, model: ModelSpec) -> AsyncIterator["RemotePool"]:
    async with _session(serving.url) as session:
        pool = RemotePool(ChatClient(session, serving.url, serving.timeout), serving, model)
        try:
            yield pool
        finally:
            await pool.scheduler.close()


class RemotePool:
    """A slot is one request in flight. The server's caches are its own affair."""

    def __init__(self, client: ChatClient, serving: RemoteServing, model: ModelSpec) -> None:
        self.native_tools = True
        self.scheduler = Scheduler(Board())
        self.scheduler.board.add_replica(1, serving.slots)
        self._client = client
        self._url = serving.url
        self._usage = Usage()
        self._manners = Manners(model.name, model.sampling)

    async def reply(self, agent: str, request: ChatRequest) -> Reply:
        silences = 2 if self._client.has_answered else 1
        try:
            return await with_retries(partial(self._attempt, agent), request, silences=silences)
        except ServerFault as fault:
            raise _explained(self._url, fault) from fault

    def leave(self, agent: str) -> None:
        self.scheduler.leave(agent)

    def sample(self) -> ServingSample:
        slots = self.scheduler.board.slots
        busy = sum(slot.state == "leased" for slot in slots)
        replica = ReplicaSample(1, (), len(slots), busy, self._usage)
        return ServingSample((replica,), self.scheduler.waiting)

    async def _attempt(self, agent: str, request: ChatRequest) -> Reply:
        async with self.scheduler.lease(agent) as lease:
            reply = await self._client.chat(request, self._manners)
            lease.size = 0
        self._usage += reply.usage
        return replace(reply, service=Service(waited=lease.waited))


def _session(url: str) -> aiohttp.ClientSession:
    key = os.environ.get("PAT_API_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise BadInput("PAT_API_KEY holds characters that no key has", "Set it to the key alone.")
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        headers={"Authorization": f"Bearer {key}"} if key else None,
        timeout=aiohttp.ClientTimeout(),  # the client keeps its own
        trust_env=not _is_local(URL(url).host or ""),
    )


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _explained(url: str, fault: Exception) -> PatError:
    status = fault.status if isinstance(fault, ServerFault) else None
    if status in (401, 403):
        fix = "Set PAT_API_KEY to a key that it accepts."
    elif status in (404, 405):
        fix = "Check that --server ends in /v1, and that --model is the server's name for it."
    elif status == 429:
        fix = "Send fewer requests at once, with --slots."
    elif isinstance(fault, Silent):
        fix = "Restart the server. If it is only slow, raise --server-timeout."
    else:
        fix = "Start the server, or correct --server."
    return PatError(f"the server at {url} failed: {fault}", fix)
