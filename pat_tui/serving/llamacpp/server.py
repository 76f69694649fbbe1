"""One llama-server process, reached through a private Unix socket."""

import asyncio
import os
import re
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import aiohttp

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import ChatRequest
from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.host.child_process import child_process, log_tail
from pat_tui.serving.api.chat_request import ApiProfile, chat_body
from pat_tui.serving.api.client import ChatClient, ask
from pat_tui.serving.api.errors import ServerError

_LOAD_SECONDS = 1800  # a large model on a slow disk
_NO_MEMORY = re.compile(r"out of (\w+ )?memory|(failed|unable) to allocate|bad_alloc", re.I)
_BASE = "http://llama"


class OutOfMemory(PatError):
    pass


@dataclass(frozen=True)
class ServerConfig:
    """`options` are llama-server's own."""

    program: Path
    weights: Path
    plan: ReplicaPlan
    context: int
    timeout: float
    options: Sequence[str]

    @property
    def kv_tokens(self) -> int:
        return self.plan.pool(self.context)

    def command(self, socket: Path) -> list[str]:
        plan = self.plan
        # With -fit on, the server would quietly move layers to the CPU to make the cache fit.
        device = ["-ngl", "999"] if plan.gpus else ["-ngl", "0", "--device", "none"]
        return [
            *(str(self.program), "--model", str(self.weights), "--host", str(socket), "--jinja"),
            *("-np", str(plan.sequences), "-c", str(self.kv_tokens), "-fit", "off", *device),
            *(("--tensor-split", ",".join(map(str, plan.layers))) if plan.layers else ()),
            *("--no-webui", "--threads-http", str(plan.sequences + 8)),
            *(("--threads", str(plan.threads)) if plan.threads else ()),
            *self.options,
        ]

    @property
    def environment(self) -> dict[str, str]:
        """LLAMA_ARG_ variables would change the server behind the stored settings' back."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        return kept | {"CUDA_VISIBLE_DEVICES": ",".join(self.plan.gpus)}


@asynccontextmanager
async def start_server(launch: ServerConfig, socket: Path, log: Path) -> AsyncIterator["Server"]:
    socket.unlink(missing_ok=True)
    start = log.stat().st_size if log.exists() else 0
    # The server gives each open connection one of its threads, so none is kept open.
    connector = aiohttp.UnixConnector(str(socket), force_close=True, limit=0)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session,
        child_process(launch.command(socket), log=log, environment=launch.environment) as process,
    ):
        server = Server(session, process, launch, partial(_is_starved, log, start))
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOAD_SECONDS):
                while process.poll() is None and not await server.healthy():
                    await asyncio.sleep(0.05)
        if not await server.healthy():
            raise _not_started(log, starved=process.poll() == -9 or server.is_starved())
        yield server


def _is_starved(log: Path, start: int) -> bool:
    with log.open(errors="replace") as file:
        file.seek(max(start, log.stat().st_size - 65536))
        return bool(_NO_MEMORY.search(file.read()))


def _not_started(log: Path, *, starved: bool) -> PatError:
    if starved:
        return OutOfMemory(
            f"llama-server ran out of memory:\n{log_tail(log, 3)}",
            "Lower --context, free some memory, or use a smaller model.",
        )
    return PatError(
        f"llama-server did not start:\n{log_tail(log)}",
        "Check that --model is a chat model that this llama-server knows. `pat doctor` tests it.",
    )


class Server:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        process: "subprocess.Popen[bytes]",
        launch: ServerConfig,
        is_starved: Callable[[], bool],
    ) -> None:
        self.is_starved = is_starved
        self.launch = launch
        self.process = process
        self.client = ChatClient(session, f"{_BASE}/v1", launch.timeout)
        self._session = session

    async def healthy(self) -> bool:
        try:
            await self.ask("/health", timeout=10)
        except ServerError:
            return False
        return True

    async def ask(
        self, path: str, body: Mapping[str, object] | None = None, timeout: float | None = None
    ) -> Any:
        return await ask(self._session, _BASE + path, body, timeout or self.launch.timeout)

    async def rendered(self, request: ChatRequest, profile: ApiProfile) -> str:
        body = chat_body(request, profile) | {"stream": False}
        return str((await self.ask("/apply-template", body))["prompt"])

    async def tokens(self, text: str) -> list[int]:
        answer = await self.ask("/tokenize", {"content": text, "add_special": True})
        return list(answer["tokens"])

    async def evaluate(self, slot: int, tokens: Sequence[int], **options: object) -> Any:
        body = {"prompt": list(tokens), "id_slot": slot, "n_predict": 0, "temperature": 0}
        # Not streamed, so there is no sign of progress to go by.
        return await self.ask("/completion", body | options, self.launch.timeout + len(tokens))

    async def save(self, slot: int, name: str) -> tuple[int, float]:
        """The file's size, and the seconds for which the server stood still."""
        answer = await self.ask(f"/slots/{slot}?action=save", {"filename": name})
        return int(answer["n_written"]), answer["timings"]["save_ms"] / 1000

    async def restore(self, slot: int, name: str) -> float:
        answer = await self.ask(f"/slots/{slot}?action=restore", {"filename": name})
        return float(answer["timings"]["restore_ms"]) / 1000

    async def erase(self, slot: int) -> None:
        await self.ask(f"/slots/{slot}?action=erase", {})
