"""The replicas that pat starts, as one pool of slots."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from pat_tui.domain.chat import ChatRequest, Payer, Reply, Service, unmetered
from pat_tui.domain.errors import PatError
from pat_tui.domain.machine import ReplicaSample, ServingSample
from pat_tui.domain.serving import LocalServing
from pat_tui.domain.spec import ModelSpec
from pat_tui.host.folders import cache_folder, private_folder
from pat_tui.host.tether import log_tail
from pat_tui.host.together import together
from pat_tui.serving.contexts import Contexts
from pat_tui.serving.faults import ServerFault, Silent, Unreachable
from pat_tui.serving.parking import Parking, Store
from pat_tui.serving.probes import find_manners, restores_cleanly
from pat_tui.serving.replica import Replica, Report
from pat_tui.serving.retry import with_retries
from pat_tui.serving.scheduling.board import Board, Slot
from pat_tui.serving.scheduling.scheduler import Lease, Scheduler
from pat_tui.serving.server import Launch, Server
from pat_tui.serving.wire import Manners

SHARED_MEMORY = Path("/dev/shm")


@asynccontextmanager
async def open_local(
    serving: LocalServing, model: ModelSpec, log: Callable[[str], Path], report: Report
) -> AsyncIterator["LocalPool"]:
    async with AsyncExitStack() as stack:
        private = await stack.enter_async_context(private_folder())
        disk = await stack.enter_async_context(private_folder(cache_folder("parked")))
        memory = disk
        if serving.cache_ram:
            memory = await stack.enter_async_context(private_folder(SHARED_MEMORY))
        parking = Parking(
            private,
            Store(memory, serving.cache_ram * len(serving.replicas)),
            Store(disk, serving.cache_disk),
        )
        # pat does the parking, so the server's own host cache is off. One checkpoint lets a
        # hybrid model step back over its last reply; the default of 32 would fill the memory.
        options = ("-cram", "0", "-ctxcp", "1", "--slot-save-path", f"{private}/")
        replicas = [
            Replica(
                number,
                Launch(
                    serving.program,
                    serving.weights,
                    plan.gpus,
                    plan.slots,
                    model.context,
                    plan.threads,
                    serving.timeout,
                    options,
                ),
                private / f"replica-{number}.sock",
                log(f"replica-{number}"),
                report,
            )
            for number, plan in enumerate(serving.replicas, start=1)
        ]
        for replica in replicas:
            stack.push_async_callback(replica.stop)
        first, *_ = await together(replica.start() for replica in replicas)
        try:
            manners = await find_manners(first, model)
        except ServerFault as fault:
            raise _failed(fault, replicas[0]) from fault
        pool = LocalPool(replicas, parking, manners, serving, report)
        stack.push_async_callback(pool.scheduler.close)
        if not await restores_cleanly(first, private):
            pool.contexts.distrust("This llama-server does not restore a slot cleanly")
        keeper = asyncio.create_task(pool.keep_up(model.hash))
        stack.push_async_callback(asyncio.wait, [keeper])
        stack.callback(keeper.cancel)
        yield pool


class LocalPool:
    """A parked context can be restored on any replica, so an agent is tied only to its slot."""

    def __init__(
        self,
        replicas: Sequence[Replica],
        parking: Parking,
        manners: Manners,
        serving: LocalServing,
        report: Report,
    ) -> None:
        self.replicas = {replica.number: replica for replica in replicas}
        self.scheduler = Scheduler(Board(parking.capacity), self._park)
        for replica in replicas:
            self.scheduler.board.add_replica(replica.number, replica.launch.slots)
        self.contexts = Contexts(parking, self.scheduler, serving.shape, report)
        self.native_tools = manners.native_tools
        self.manners = manners
        self._failed_last = replicas[0]

    async def reply(
        self, agent: str, request: ChatRequest, pay: Payer = unmetered, **options: object
    ) -> Reply:
        """`options` go to llama-server as they are."""
        attempt = partial(self._attempt, agent, pay, options)
        try:
            return await with_retries(attempt, request, silences=3)
        except ServerFault as fault:
            raise _failed(fault, self._failed_last) from fault

    def leave(self, agent: str) -> None:
        self.scheduler.leave(agent)
        self.contexts.forget(agent)

    def sample(self) -> ServingSample:
        slots = self.scheduler.board.slots
        replicas = tuple(
            ReplicaSample(
                number,
                tuple(replica.launch.gpus),
                sum(slot.replica == number for slot in slots),
                sum(slot.replica == number and slot.state == "leased" for slot in slots),
                replica.usage,
            )
            for number, replica in self.replicas.items()
        )
        used = self.contexts.parking.used
        return ServingSample(replicas, self.scheduler.waiting, used("memory"), used("disk"))

    async def keep_up(self, model_hash: str | None) -> None:
        keepers = (each.keep_up(self.scheduler, model_hash) for each in self.replicas.values())
        try:
            self.scheduler.fail((await together(keepers))[0])
        except Exception as failure:
            self.scheduler.fail(failure)

    async def _attempt(
        self, agent: str, pay: Payer, options: dict[str, object], request: ChatRequest
    ) -> Reply:
        async with self.scheduler.lease(agent) as lease:
            return await pay(partial(self._send, agent, lease, options, request))

    async def _send(
        self, agent: str, lease: Lease, options: dict[str, object], request: ChatRequest
    ) -> Reply:
        replica = self.replicas[lease.slot.replica]
        with replica.meter.share() as share:
            async with self._serving(lease.slot) as server:
                source = await self.contexts.load(server, lease, agent, request, self.manners)
                reply = await server.client.chat(
                    request,
                    self.manners,
                    id_slot=lease.slot.index,
                    return_progress=True,  # so that a long prompt is not taken for a hang
                    **options,
                )
        source = self.contexts.account(agent, request, reply.usage, source)
        lease.size = self.contexts.size(agent)
        replica.usage += reply.usage
        gpu_seconds = share.seconds * len(replica.launch.gpus)
        service = Service(replica.number, lease.waited, share.seconds, gpu_seconds, source)
        return replace(reply, service=service)

    async def _park(self, slot: Slot, agent: str) -> None:
        try:
            async with self._serving(slot) as server:
                await self.contexts.park(server, slot.index, agent)
        except ServerFault:
            return  # the context is evaluated again when it is needed

    @asynccontextmanager
    async def _serving(self, slot: Slot) -> AsyncIterator[Server]:
        replica = self.replicas[slot.replica]
        if not (server := replica.server) or slot not in self.scheduler.board.slots:
            raise Unreachable("it is restarting")
        try:
            yield server
        except ServerFault as fault:
            hung = isinstance(fault, Silent)
            if not hung and await server.healthy():
                raise
            self._failed_last = replica
            replica.condemn(server, self.scheduler, str(fault) if hung else "it has ended")
            raise fault if hung else Unreachable(str(fault)) from None


def _failed(fault: ServerFault, replica: Replica) -> PatError:
    return PatError(
        f"llama-server keeps failing ({fault}):\n{log_tail(replica.log)}",
        f"See {replica.log}. If memory ran out, lower --slots; if it is only slow, "
        "raise --server-timeout.",
    )
