"""The pool for the llama-servers that pat starts itself."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import (
    BillingHook,
    ChatRequest,
    ContextOverflow,
    Reply,
    ServingStats,
    unmetered,
)
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.domain.machine import ReplicaSample, ServingSample
from pat_tui.host.child_process import log_tail
from pat_tui.host.folders import cache_folder, private_folder
from pat_tui.host.together import together
from pat_tui.serving.api.chat_request import ApiProfile, chat_body, with_repair
from pat_tui.serving.api.errors import (
    PoolFull,
    ServerError,
    ServerTimeout,
    TemplateFailed,
    Unreachable,
)
from pat_tui.serving.api.retry import with_retries
from pat_tui.serving.llamacpp.kv_cache import ContextLoader
from pat_tui.serving.llamacpp.kv_store import KvStore, Store
from pat_tui.serving.llamacpp.probes import find_profile, restores_cleanly
from pat_tui.serving.llamacpp.replica import Replica, Report
from pat_tui.serving.llamacpp.server import Server, ServerConfig
from pat_tui.serving.llamacpp.template import template_options
from pat_tui.serving.scheduling.scheduler import Lease, Preempted, Scheduler
from pat_tui.serving.scheduling.state import SchedulerState, Slot
from pat_tui.serving.scheduling.token_estimates import PromptSizes, ReplyLengths, margin

SHARED_MEMORY = Path("/dev/shm")
_MAX_FILLS = 5  # times that one request may find the KV pool full before that counts as a failure
_MIN_GROWTH = 32  # tokens by which a reservation grows at least, to spare the scheduler


@asynccontextmanager
async def open_local(
    serving: LocalServing,
    model: ModelSpec,
    log: Callable[[str], Path],
    report: Report,
    *,
    rotates: bool = True,
) -> AsyncIterator["LocalPool"]:
    async with AsyncExitStack() as stack:
        private = await stack.enter_async_context(private_folder())
        disk = await stack.enter_async_context(private_folder(cache_folder("parked")))
        memory = disk
        if serving.cache_ram:
            memory = await stack.enter_async_context(private_folder(SHARED_MEMORY))
        memory_cap = serving.cache_ram * len(serving.replicas)
        store = KvStore(private, Store(memory, memory_cap), Store(disk, serving.cache_disk))
        program, weights, replicas = serving.program, serving.weights, []
        options = (*_options(serving, private), *template_options(model, weights, private))
        for number, plan in enumerate(serving.replicas, start=1):
            name = f"replica-{number}"
            config = ServerConfig(program, weights, plan, model.context, serving.timeout, options)
            replicas.append(Replica(number, config, private / f"{name}.sock", log(name), report))
            stack.push_async_callback(replicas[-1].stop)
        first, *_ = await together(replica.start() for replica in replicas)
        try:
            profile = await find_profile(first, model)
        except ServerError as error:
            raise _failed(error, replicas[0]) from error
        pool = LocalPool(replicas, store, profile, serving, report, rotates)
        stack.push_async_callback(pool.scheduler.close)
        if not await restores_cleanly(first, private):
            pool.contexts.stop_saving("This llama-server does not restore a slot cleanly")
        supervisor = asyncio.create_task(pool.supervise(model.hash))
        stack.push_async_callback(asyncio.wait, [supervisor])
        stack.callback(supervisor.cancel)
        yield pool


def _options(serving: LocalServing, slot_folder: Path) -> Iterator[str]:
    # pat saves contexts itself, so the server's host cache is off. One checkpoint lets a hybrid
    # model step back over its last reply; the default of 32 would fill the memory.
    yield from ("-kvu", "-cram", "0", "-ctxcp", "1", "--slot-save-path", f"{slot_folder}/")
    if serving.kv_type != "f16":
        yield from ("-ctk", serving.kv_type, "-ctv", serving.kv_type)
    if serving.split_mode != "layer":
        yield from ("--split-mode", serving.split_mode)
    if serving.speculation != "none":
        yield from ("--spec-type", serving.speculation)


class LocalPool:
    """Serves turns on any replica, since a saved context can be restored on any of them."""

    def __init__(
        self,
        replicas: Sequence[Replica],
        store: KvStore,
        profile: ApiProfile,
        serving: LocalServing,
        report: Report,
        rotates: bool = True,
    ) -> None:
        self.replicas = {replica.number: replica for replica in replicas}
        self.scheduler = Scheduler(SchedulerState(store.capacity, rotates=rotates), self._evict)
        for replica in replicas:
            replica.add_slots_to(self.scheduler.state)
        self.contexts = ContextLoader(store, self.scheduler, serving, report)
        self.native_tools = profile.native_tools
        self.profile = profile
        self.preemptions = 0
        self._context = replicas[0].config.context
        self._prompts = PromptSizes()
        self._replies = ReplyLengths()
        self._report = report
        self._failed_last = replicas[0]

    async def reply(
        self, agent: str, request: ChatRequest, bill: BillingHook = unmetered, **options: object
    ) -> Reply:
        """Gets a reply, with retries. `options` go to llama-server as they are."""
        attempt = partial(self._attempt, agent, bill, options)
        try:
            return await with_retries(attempt, request, timeouts=3)
        except ServerError as error:
            raise _failed(error, self._failed_last) from error

    async def share_context(self, parent: str, child: str) -> None:
        await self.contexts.share(parent, child)

    def leave(self, agent: str) -> None:
        self.scheduler.leave(agent)
        self.contexts.forget(agent)
        self._prompts.forget(agent)

    def sample(self) -> ServingSample:
        state = self.scheduler.state
        replicas = tuple(
            ReplicaSample(
                number,
                replica.config.plan.gpus,
                state.replicas[number].replies if number in state.replicas else 0,
                sum(slot.replica == number and slot.state == "leased" for slot in state.slots),
                replica.usage,
                replica.server.client.pending_tokens if replica.server else 0,
            )
            for number, replica in self.replicas.items()
        )
        used = self.contexts.store.used
        return ServingSample(replicas, self.scheduler.waiting, used("memory"), used("disk"))

    async def supervise(self, model_hash: str | None) -> None:
        """Restarts replicas that fail, and fails the scheduler once none can be restarted."""
        waits = [each.supervise(self.scheduler, model_hash) for each in self.replicas.values()]
        try:
            self.scheduler.fail((await together(waits))[0])
        except Exception as failure:
            self.scheduler.fail(failure)

    async def _attempt(
        self, agent: str, bill: BillingHook, options: dict[str, object], request: ChatRequest
    ) -> Reply:
        """Waits until the KV pool has room for the prompt and a reply of the usual length."""
        prompt, waited, fills = self._prompts.estimate(agent, request), 0.0, 0
        room = self._replies.room(request.max_tokens)
        while True:
            profile = self.profile
            try:
                async with self.scheduler.lease(agent, min(prompt + room, self._context)) as lease:
                    waited, lease.loaded = waited + lease.waited, lease.warm
                    prompt = await self._count(agent, lease.slot, request)
                    cap = min(request.max_tokens, self._context - prompt)
                    need = prompt + min(room, cap)
                    if self.scheduler.has_room(lease, need):  # or the estimate was too low
                        lease.waited = waited
                        self.scheduler.reserve(lease, max(need, lease.slot.tokens))
                        fitted = replace(request, max_tokens=cap)
                        send = partial(self._send, agent, lease, options, fitted, prompt)
                        try:
                            return await bill(send)
                        except PoolFull:  # the server has emptied every slot that it failed
                            lease.loaded = False
                            raise
            except TemplateFailed as error:
                if not (repaired := with_repair(profile, chat_body(request, profile), error.words)):
                    raise
                if self.profile is profile:  # or another request has just changed it
                    self.profile, change = repaired
                    self._report(f"The server refused a request ({error}), so pat {change}.")
            except Preempted:
                self.preemptions += 1
                room = request.max_tokens
            except PoolFull:
                self._report("A KV pool filled before pat made room; its replies are asked again.")
                room, fills = request.max_tokens, fills + 1
                if fills == _MAX_FILLS:
                    raise

    async def _count(self, agent: str, slot: Slot, request: ChatRequest) -> int:
        """Counts the prompt and enforces the context. The server would let it fill the pool."""
        async with self._server_of(slot) as server:
            tokens = len(await server.tokens(await server.rendered(request, self.profile)))
        self._prompts.record(agent, request, tokens)
        if tokens >= self._context:
            raise ContextOverflow
        return tokens

    async def _send(
        self,
        agent: str,
        lease: Lease,
        options: dict[str, object],
        request: ChatRequest,
        prompt: int,
    ) -> Reply:
        replica, first_token = self.replicas[lease.slot.replica], math.inf

        def reserve_ahead(generated: int) -> None:
            nonlocal first_token
            if request.on_tokens:
                request.on_tokens(generated)
            if generated:
                first_token = min(first_token, now := time.monotonic())
                ahead = min(generated + margin(generated, now - first_token), request.max_tokens)
                if prompt + ahead > lease.slot.tokens:
                    ahead = min(ahead + _MIN_GROWTH, request.max_tokens)
                    self.scheduler.reserve(lease, prompt + ahead)

        start = replica.clock.add_turns(+1)
        try:
            async with self._server_of(lease.slot) as server:
                source = await self.contexts.load(server, lease, agent, request, self.profile)
                lease.loaded = True
                reply = await server.client.chat(
                    replace(request, on_tokens=reserve_ahead),
                    self.profile,
                    id_slot=lease.slot.index,
                    return_progress=True,  # so that a long prompt is not taken for a hang
                    timings_per_token=True,  # for an exact count of the tokens so far
                    **options,
                )
        finally:
            seconds = replica.clock.add_turns(-1) - start
        usage = reply.usage
        source = self.contexts.record_turn(agent, request, usage, source)
        self.scheduler.reserve(lease, usage.prompt_tokens + usage.generated_tokens)
        self._replies.record(reply)
        lease.size = self.contexts.size(agent)
        replica.usage += usage
        gpu_seconds = seconds * len(replica.config.plan.gpus)
        service = ServingStats(replica.number, lease.waited, seconds, gpu_seconds, source)
        return replace(reply, service=service)

    async def _evict(self, slot: Slot) -> None:
        with suppress(ServerError):  # the context is evaluated again when it is needed
            async with self._server_of(slot) as server:
                await self.contexts.evict(server, slot)

    @asynccontextmanager
    async def _server_of(self, slot: Slot) -> AsyncIterator[Server]:
        """The slot's server, which is restarted if the block finds that it has hung or died."""
        replica = self.replicas[slot.replica]
        if not (server := replica.server) or slot not in self.scheduler.state.slots:
            raise Unreachable("it is restarting")
        try:
            yield server
        except ServerError as error:
            hung = isinstance(error, ServerTimeout)
            if not hung and await server.healthy():
                raise
            self._failed_last = replica
            replica.mark_failed(server, self.scheduler, str(error) if hung else "it has ended")
            raise error if hung else Unreachable(str(error)) from None


def _failed(error: ServerError, replica: Replica) -> PatError:
    return PatError(
        f"llama-server keeps failing ({error}):\n{log_tail(replica.log)}",
        f"See {replica.log}. If memory ran out, lower --slots; if it is only slow, "
        "raise --server-timeout.",
    )
