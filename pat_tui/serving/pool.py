"""What the engine needs from a model's servers, whoever started them."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from pat_tui.domain.chat import ChatRequest, Payer, Reply, unmetered
from pat_tui.domain.machine import ServingSample
from pat_tui.domain.serving import LocalServing, RemoteServing
from pat_tui.domain.spec import ModelSpec
from pat_tui.serving.local import open_local
from pat_tui.serving.remote import open_remote
from pat_tui.serving.replica import Report
from pat_tui.serving.scheduling.scheduler import Scheduler


class Pool(Protocol):
    scheduler: Scheduler
    native_tools: bool

    async def reply(self, agent: str, request: ChatRequest, pay: Payer = unmetered) -> Reply:
        """The agent must have joined the scheduler."""

    def leave(self, agent: str) -> None: ...

    def sample(self) -> ServingSample: ...


def open_pool(
    serving: LocalServing | RemoteServing,
    model: ModelSpec,
    log: Callable[[str], Path],
    report: Report,
) -> AbstractAsyncContextManager[Pool]:
    if isinstance(serving, RemoteServing):
        return open_remote(serving, model, report)
    return open_local(serving, model, log, report)
