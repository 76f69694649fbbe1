"""Getting an agent's context into the slot that it has leased, as cheaply as possible."""

import asyncio
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile

from pat_tui.domain.inference.chat import CacheSource, ChatRequest, ContextOverflow, Message, Usage
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.domain.units import MIB
from pat_tui.serving.api.chat_request import ApiProfile
from pat_tui.serving.api.errors import ServerError, ServerTimeout, Unreachable
from pat_tui.serving.llamacpp.kv_store import KvStore
from pat_tui.serving.llamacpp.memory import bytes_per_token
from pat_tui.serving.llamacpp.replica import Report
from pat_tui.serving.llamacpp.server import Server
from pat_tui.serving.scheduling.scheduler import Lease, Scheduler
from pat_tui.serving.scheduling.state import ROTATION_TURNS, Slot

_OPENING_MESSAGES = 2  # the opening, which agents share: the system prompt and the task
_MAX_MISSES = 8  # restored contexts in a row that the server did not reuse


@dataclass(frozen=True)
class _LastRequest:
    """Enough of an agent's latest request to tell whether the next one continues it."""

    count: int
    message: Message
    tools: int
    usage: Usage

    def is_continued_by(self, request: ChatRequest) -> bool:
        """Tools count too: they open the prompt, and Codex asks for a summary without them."""
        then = request.messages[self.count - 1 : self.count]
        return self.tools == len(request.tools) and self.message in then


class ContextLoader:
    """Moves agents' contexts between slots and the store."""

    def __init__(
        self, store: KvStore, scheduler: Scheduler, serving: LocalServing, report: Report
    ) -> None:
        self.store = store
        self.opening_tokens = 0
        self._scheduler = scheduler
        self._shape = serving.shape
        self._token_bytes = math.ceil(bytes_per_token(serving.shape, serving.kv_type))
        self._report = report
        self.can_save = True
        self._last: dict[str, _LastRequest] = {}
        self._opening_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._misses = 0
        self._save_seconds = 0.0

    def stop_saving(self, reason: str) -> None:
        self.can_save = False
        self._scheduler.state.store_bytes = 0
        self._report(f"{reason}, so contexts are not parked and the run may be slower.")

    async def load(
        self, server: Server, lease: Lease, agent: str, request: ChatRequest, profile: ApiProfile
    ) -> CacheSource:
        """Puts as much of the prompt as is cached into the slot, and says where it came from."""
        slot, last = lease.slot.index, self._last.get(agent)
        continues = last and last.is_continued_by(request)
        if continues and lease.warm:
            return "slot"
        if not self.can_save:
            if self._shape.state_bytes:  # a plain model safely keeps what the prompts share
                await server.erase(slot)
            return "cold"
        file = self.store.take(agent)
        try:
            seconds = await _restore(server, slot, file.name) if file and continues else None
        except BaseException:  # preempted, or the replica failed: the file is still of use
            self.store.put_back(agent)
            raise
        self.store.discard(agent)
        if file and seconds:
            self._scheduler.state.record_swap(self._save_seconds + seconds)
            return file.tier
        return await self._load_opening(server, slot, request, profile)

    def record_turn(
        self, agent: str, request: ChatRequest, usage: Usage, source: CacheSource
    ) -> CacheSource:
        """Returns `source`, or "missed" if the counts show that the server did not reuse it."""
        last = self._last.get(agent)
        self._last[agent] = _LastRequest(
            len(request.messages), request.messages[-1], len(request.tools), usage
        )
        if last is None or source in ("opening", "cold"):
            return source
        missed = usage.cached_tokens < 0.9 * last.usage.prompt_tokens - 16
        if source != "slot" and self.can_save:
            self._misses = self._misses + 1 if missed else 0
            if self._misses == _MAX_MISSES:
                self.stop_saving("The server does not reuse the contexts that it restores")
        return "missed" if missed else source

    def size(self, agent: str) -> int:
        usage = self._last[agent].usage if agent in self._last else Usage()
        return self._bytes(usage.prompt_tokens + usage.generated_tokens)

    async def evict(self, server: Server, slot: Slot) -> None:
        """Saves the slot's context, and erases the slot to free its tokens in the KV pool."""
        agents, agent = self._scheduler.state.agents, slot.resident
        if self.can_save and agent and agent.id in self._last:
            order = self._scheduler.by_urgency()
            order += [each.id for each in agents.values() if each.phase == "paused"]
            rotation = agents[order[0]].turns // ROTATION_TURNS
            soon = agent.phase != "paused" and agent.turns // ROTATION_TURNS <= rotation
            await self._save(server, slot.index, agent.id, slot.tokens, order, soon=soon)
        await server.erase(slot.index)

    async def share(self, parent: str, child: str) -> None:
        """Lets `child` restore the parent's context as its own."""
        if self.can_save and parent in self._last:
            await self._scheduler.park(parent)
            if last := self._last.get(parent):
                self._last[child] = last
                self.store.share(parent, child)

    def forget(self, agent: str) -> None:
        self.store.discard(agent)
        self._last.pop(agent, None)

    async def _load_opening(
        self, server: Server, slot: int, request: ChatRequest, profile: ApiProfile
    ) -> CacheSource:
        """The first agent to need an opening evaluates it. The others restore its file."""
        opening = request.messages[:_OPENING_MESSAGES]
        effort = request.model and request.model.sampling.reasoning_effort  # it is in the prompt
        key = f"opening {hash((effort, *opening, *(tool.name for tool in request.tools)))}"
        async with self._opening_locks[key]:
            if not (file := self.store.take(key)):
                with suppress(ContextOverflow):  # the request itself will find that out
                    tokens = await _shared_tokens(server, request, profile)
                    answer = await server.evaluate(slot, tokens)
                    self.opening_tokens += answer["timings"]["prompt_n"]
                    order = [key, *self._scheduler.by_urgency()]
                    await self._save(server, slot, key, len(tokens), order, soon=True)
                return "cold"
        if await _restore(server, slot, file.name):
            return "opening"
        self.store.discard(key)
        return "cold"

    async def _save(
        self, server: Server, slot: int, owner: str, tokens: int, order: list[str], *, soon: bool
    ) -> None:
        later = order[order.index(owner) + 1 :]
        if not (file := self.store.reserve(owner, self._bytes(tokens), later, soon=soon)):
            return
        try:
            size, self._save_seconds = await server.save(slot, file.name)
        except BaseException as error:
            self.store.written(owner, file, 0)
            self.store.discard(owner)
            if isinstance(error, Unreachable | ServerTimeout) or not isinstance(error, ServerError):
                raise
        else:
            self.store.written(owner, file, size)

    def _bytes(self, tokens: int) -> int:
        """A slot file holds the recurrent state twice: as it is, and at the one checkpoint."""
        per_token = self._token_bytes + 32
        return tokens * per_token + 2 * self._shape.state_bytes + MIB // 16


async def _restore(server: Server, slot: int, name: str) -> float | None:
    """Returns the seconds taken. None if the file is gone or unreadable: the slot is then empty."""
    try:
        return await server.restore(slot, name) or 1e-6
    except (Unreachable, ServerTimeout):
        raise
    except ServerError:
        return None


async def _shared_tokens(server: Server, request: ChatRequest, profile: ApiProfile) -> list[int]:
    """The opening's tokens that are the same whether or not a compaction's summary follows."""
    opening = list(request.messages[:_OPENING_MESSAGES])
    first, second = [
        await server.tokens(await server.rendered(replace(request, messages=messages), profile))
        for messages in (opening, [*opening, Message("user", "Your")])
    ]
    same = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return [token for token, _ in same][:-1] or first[:1]
