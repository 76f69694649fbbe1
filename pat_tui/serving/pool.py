"""What the engine needs from a model's servers, whoever started them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import BillingHook, ChatRequest, Reply, unmetered
from pat_tui.domain.inference.serving import LocalServing, RemoteServing
from pat_tui.domain.machine import ServingSample
from pat_tui.serving.llamacpp.local_pool import open_local
from pat_tui.serving.llamacpp.replica import Report
from pat_tui.serving.remote.remote_pool import open_remote
from pat_tui.serving.scheduling.scheduler import Scheduler


class ServerPool(Protocol):
    scheduler: Scheduler
    native_tools: bool

    async def reply(self, agent: str, request: ChatRequest, bill: BillingHook = unmetered) -> Reply:
        """Waits for a slot and gets a reply, with retries. The agent must have joined first."""

    async def share_context(self, parent: str, child: str) -> None:
        """Lets `child`, whose first prompt will continue the parent's last, reuse its cache."""

    def leave(self, agent: str) -> None: ...

    def sample(self) -> ServingSample: ...


def open_pool(
    serving: LocalServing | RemoteServing,
    model: ModelSpec,
    log: Callable[[str], Path],
    report: Report,
    *,
    rotates: bool,
) -> AbstractAsyncContextManager[ServerPool]:
    """Starts or connects to the servers. Unless it `rotates`, earlier teams finish first."""
    if isinstance(serving, RemoteServing):
        return open_remote(serving, model, report, rotates=rotates)
    return open_local(serving, model, log, report, rotates=rotates)
