"""One llama-server process, reached through a private Unix socket."""

import asyncio
import math
import os
import re
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from pat_tui.domain.errors import PatError
from pat_tui.domain.inference.chat import ChatRequest
from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.host.child_process import child_process, log_tail
from pat_tui.serving.api.chat_request import ApiProfile, chat_body
from pat_tui.serving.api.client import ChatClient
from pat_tui.serving.api.errors import ServerError
from pat_tui.serving.llamacpp.memory import BATCH

_LOAD_SECONDS = 1800  # a large model on a slow disk
_NO_MEMORY = re.compile(r"out of (\w+ )?memory|(failed|unable) to allocate|bad_alloc", re.I)


class OutOfMemory(PatError):
    """llama-server could not allocate its memory as it started."""


@dataclass(frozen=True)
class ServerConfig:
    """How to start one llama-server. `options` are added to its command line."""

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
        device = ["-ngl", "999"] if plan.gpus else _cpu_options(plan.sequences)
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
        """Without LLAMA_ARG_ variables, which would silently override the stored settings."""
        kept = {name: value for name, value in os.environ.items() if not name.startswith("LLAMA_")}
        return kept | {"CUDA_VISIBLE_DEVICES": ",".join(self.plan.gpus)}


def _cpu_options(sequences: int) -> list[str]:
    """llama.cpp sizes its buffers for a batch rounded up to a multiple of the sequences. With
    AVX-512, some sizes (516, for 12 sequences) make prompts a third slower; multiples of 16 do not.
    """
    batch = BATCH - BATCH % math.lcm(sequences, 16) or BATCH
    return ["-ngl", "0", "--device", "none", "--ubatch-size", str(batch)]


@asynccontextmanager
async def start_server(config: ServerConfig, socket: Path, log: Path) -> AsyncIterator["Server"]:
    socket.unlink(missing_ok=True)
    start = log.stat().st_size if log.exists() else 0
    # The server gives each open connection one of its threads, so none is kept open.
    connector = aiohttp.UnixConnector(str(socket), force_close=True, limit=0)
    async with (
        aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session,
        child_process(config.command(socket), log=log, environment=config.environment) as process,
    ):
        server = Server(ChatClient(session, "http://llama/v1", config.timeout), process, log, start)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LOAD_SECONDS):
                while process.poll() is None and not await server.healthy():
                    await asyncio.sleep(0.05)
        if await server.healthy():
            yield server
        elif process.poll() == -signal.SIGKILL or server.ran_out_of_memory():
            raise OutOfMemory(
                f"llama-server ran out of memory:\n{log_tail(log, 3)}",
                "Lower --context, free some memory, or use a smaller model.",
            )
        elif (status := process.poll() or 0) in (-signal.SIGSEGV, -signal.SIGILL):
            raise PatError(
                f"llama-server crashed with {signal.Signals(-status).name}:\n{log_tail(log, 3)}",
                f"Its build may not suit this processor. If pat built {config.program}, remove "
                "that file's folder and run `pat setup`.",
            )
        else:
            raise PatError(
                f"llama-server did not start:\n{log_tail(log)}",
                "Check that --model is a chat model that this llama-server knows. "
                "`pat doctor` tests it.",
            )


class Server:
    """A running llama-server. Its own lines in `log` begin at the offset `log_start`."""

    def __init__(
        self, client: ChatClient, process: "subprocess.Popen[bytes]", log: Path, log_start: int
    ) -> None:
        self.client = client
        self.ask = client.ask
        self.process = process
        self._log = log
        self._log_start = log_start

    def ran_out_of_memory(self) -> bool:
        with self._log.open(errors="replace") as file:
            file.seek(max(self._log_start, self._log.stat().st_size - 65536))
            return bool(_NO_MEMORY.search(file.read()))

    async def healthy(self) -> bool:
        try:
            await self.ask("/health", timeout=10)
        except ServerError:
            return False
        return True

    async def rendered(self, request: ChatRequest, profile: ApiProfile) -> str:
        """The prompt that the chat template makes of the request."""
        body = chat_body(request, profile) | {"stream": False}
        return str((await self.ask("/apply-template", body))["prompt"])

    async def tokens(self, text: str) -> list[int]:
        answer = await self.ask("/tokenize", {"content": text, "add_special": True})
        return list(answer["tokens"])

    async def evaluate(self, slot: int, tokens: Sequence[int], **options: object) -> Any:
        body = {"prompt": list(tokens), "id_slot": slot, "n_predict": 0, "temperature": 0}
        # Not streamed, so there is no sign of progress to go by.
        return await self.ask("/completion", body | options, self.client.timeout + len(tokens))

    async def save(self, slot: int, name: str) -> tuple[int, float]:
        """Saves a slot to a file. Returns its size, and the seconds for which the server halted."""
        answer = await self.ask(f"/slots/{slot}?action=save", {"filename": name})
        return int(answer["n_written"]), answer["timings"]["save_ms"] / 1000

    async def restore(self, slot: int, name: str) -> float:
        answer = await self.ask(f"/slots/{slot}?action=restore", {"filename": name})
        return float(answer["timings"]["restore_ms"]) / 1000

    async def erase(self, slot: int) -> None:
        await self.ask(f"/slots/{slot}?action=erase", {})
