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
from pat_tui.serving.scheduling.state import STINT, Slot

_OPENING = 2  # messages that agents share: the system prompt and the task
_MISSES = 8


@dataclass(frozen=True)
class _Last:
    """An agent's latest request, by enough to tell whether the next one continues it."""

    count: int
    message: Message
    tools: int
    usage: Usage

    def is_continued_by(self, request: ChatRequest) -> bool:
        """Tools open the prompt, and Codex asks for a summary without them."""
        then = request.messages[self.count - 1 : self.count]
        return self.tools == len(request.tools) and self.message in then


class Contexts:
    def __init__(
        self, parking: KvStore, scheduler: Scheduler, serving: LocalServing, report: Report
    ) -> None:
        self.parking = parking
        self.opening_tokens = 0
        self._scheduler = scheduler
        self._shape = serving.shape
        self._token_bytes = math.ceil(bytes_per_token(serving.shape, serving.kv_type))
        self._report = report
        self.trusted = True
        self._last: dict[str, _Last] = {}
        self._making: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._misses = 0
        self._save_seconds = 0.0

    def distrust(self, reason: str) -> None:
        self.trusted = False
        self._scheduler.state.capacity = 0
        self._report(f"{reason}, so contexts are not parked and the run may be slower.")

    async def load(
        self, server: Server, lease: Lease, agent: str, request: ChatRequest, profile: ApiProfile
    ) -> CacheSource:
        slot, last = lease.slot.index, self._last.get(agent)
        continues = last and last.is_continued_by(request)
        if continues and lease.warm:
            return "slot"
        if not self.trusted:
            if self._shape.state_bytes:  # a plain model safely keeps what the prompts share
                await server.erase(slot)
            return "cold"
        file = self.parking.take(agent)
        try:
            seconds = await _restore(server, slot, file.name) if file and continues else None
        except BaseException:  # preempted, or the replica failed: the file is still of use
            self.parking.put_back(agent)
            raise
        self.parking.discard(agent)
        if file and seconds:
            self._scheduler.state.swapped(self._save_seconds + seconds)
            return file.tier
        return await self._load_opening(server, slot, request, profile)

    def account(
        self, agent: str, request: ChatRequest, usage: Usage, source: CacheSource
    ) -> CacheSource:
        """What the server's own counts say became of the context that was loaded."""
        last = self._last.get(agent)
        self._last[agent] = _Last(
            len(request.messages), request.messages[-1], len(request.tools), usage
        )
        if last is None or source in ("opening", "cold"):
            return source
        missed = usage.cached_tokens < 0.9 * last.usage.prompt_tokens - 16
        if source != "slot" and self.trusted:
            self._misses = self._misses + 1 if missed else 0
            if self._misses == _MISSES:
                self.distrust("The server does not reuse the contexts that it restores")
        return "missed" if missed else source

    def size(self, agent: str) -> int:
        usage = self._last[agent].usage if agent in self._last else Usage()
        return self._bytes(usage.prompt_tokens + usage.generated_tokens)

    async def vacate(self, server: Server, slot: Slot) -> None:
        """A saved context stays in the KV pool until its slot is erased."""
        if self.trusted and slot.resident and slot.resident.id in self._last:
            await self._park(server, slot, slot.resident.id)
        await server.erase(slot.index)

    def forget(self, agent: str) -> None:
        self.parking.discard(agent)
        self._last.pop(agent, None)

    async def _park(self, server: Server, slot: Slot, agent: str) -> None:
        state = self._scheduler.state
        order = self._scheduler.by_urgency()
        paused = [player.id for player in state.players.values() if player.phase == "paused"]
        order += paused
        player = state.players[agent]
        soon = agent not in paused and (
            player.turns // STINT <= state.players[order[0]].turns // STINT
        )
        await self._save(server, slot.index, agent, self._bytes(slot.tokens), order, soon=soon)

    async def _load_opening(
        self, server: Server, slot: int, request: ChatRequest, profile: ApiProfile
    ) -> CacheSource:
        """The first agent to need an opening evaluates it. The others restore its file."""
        opening = request.messages[:_OPENING]
        effort = request.model and request.model.sampling.reasoning_effort  # it is in the prompt
        key = f"opening {hash((effort, *opening, *(tool.name for tool in request.tools)))}"
        async with self._making[key]:
            if not (file := self.parking.take(key)):
                with suppress(ContextOverflow):  # the request itself will find that out
                    tokens = await _shared_tokens(server, request, profile)
                    answer = await server.evaluate(slot, tokens)
                    self.opening_tokens += answer["timings"]["prompt_n"]
                    order = [key, *self._scheduler.by_urgency()]
                    await self._save(server, slot, key, self._bytes(len(tokens)), order, soon=True)
                return "cold"
        if await _restore(server, slot, file.name):
            return "opening"
        self.parking.discard(key)
        return "cold"

    async def _save(
        self, server: Server, slot: int, owner: str, size: int, order: list[str], *, soon: bool
    ) -> None:
        later = order[order.index(owner) + 1 :]
        if not (file := self.parking.reserve(owner, size, later, soon=soon)):
            return
        try:
            size, self._save_seconds = await server.save(slot, file.name)
        except BaseException as fault:
            self.parking.written(owner, file, 0)
            self.parking.discard(owner)
            if isinstance(fault, Unreachable | ServerTimeout) or not isinstance(fault, ServerError):
                raise
        else:
            self.parking.written(owner, file, size)

    def _bytes(self, tokens: int) -> int:
        """A slot file holds the recurrent state twice: as it is, and at the one checkpoint."""
        per_token = self._token_bytes + 32
        return tokens * per_token + 2 * self._shape.state_bytes + MIB // 16


async def _restore(server: Server, slot: int, name: str) -> float | None:
    """The seconds that it took. None if the file is gone or unreadable: the slot is then empty."""
    try:
        return await server.restore(slot, name) or 1e-6
    except (Unreachable, ServerTimeout):
        raise
    except ServerError:
        return None


async def _shared_tokens(server: Server, request: ChatRequest, profile: ApiProfile) -> list[int]:
    """Up to the end of the task, whether or not a summary of compacted turns follows it."""
    opening = list(request.messages[:_OPENING])
    first, second = [
        await server.tokens(await server.rendered(replace(request, messages=messages), profile))
        for messages in (opening, [*opening, Message("user", "Your")])
    ]
    same = takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False))
    return [token for token, _ in same][:-1] or first[:1]
