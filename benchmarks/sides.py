"""Ways to get the same conversations through one model. Each returns a Pass."""

import asyncio
import os
import socket
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from unittest.mock import patch

import aiohttp

from benchmarks import rivals
from pat_tui.domain.chat import Message, Reply, Usage
from pat_tui.domain.units import MIB
from pat_tui.host import hardware
from pat_tui.host.folders import private_folder
from pat_tui.host.tether import log_tail, tethered
from pat_tui.serving.build import ensure_program
from pat_tui.serving.probes import find_manners
from pat_tui.serving.server import Launch, Server, start_server
from pat_tui.serving.wire import Manners, chat_body
from tests.support.pools import (
    Talker,
    converse,
    evaluated_per_new,
    local_pool,
    model_spec,
    opening,
)

AGENTS, TEAM_SIZE, SLOTS = 16, 8, 4


@dataclass(frozen=True)
class Work:
    """`memory` is the bytes of host memory in which contexts may be kept."""

    weights: object
    turns: int = 16
    context: int = 1024
    memory: int = 0
    reply_tokens: int = 2

    def talkers(self):
        start = opening(200)
        return [Talker(f"a{n}", start, 8, self.reply_tokens) for n in range(AGENTS)]


@dataclass(frozen=True)
class Pass:
    """`context_tokens` is the length that a conversation reached."""

    turns_per_second: float
    evaluated_per_new: float | None
    context_tokens: int
    disk: int = 0


async def pat(work, *, drop_pages=False):
    talkers, disk, save = work.talkers(), [0], Server.save

    async def watched_save(server, slot, name):
        saved, parking = await save(server, slot, name), pool.contexts.parking
        disk.append(parking.used("disk"))
        if drop_pages:
            await asyncio.to_thread(_drop_from_page_cache, parking.links / name)
        return saved

    async with local_pool(work.weights, work.context, slots=SLOTS, cache_ram=work.memory) as pool:
        with patch.object(Server, "save", watched_save):
            talking = converse(pool, talkers, work.turns, TEAM_SIZE)
            seconds = await _timed(talking)
        return _pass(talkers, seconds, pool.contexts.opening_tokens, max(disk))


async def all_at_once(work, options):
    """Every agent sends its next request as soon as it has a reply."""
    async with _llama_server(work, "-cram", str(work.memory // MIB), *options) as talk:
        talkers = work.talkers()
        return _pass(talkers, await _timed(asyncio.gather(*map(talk, talkers))))


async def slot_for_life(work):
    """The limit: no context ever moves. It is a relay race, so no use for teams."""
    async with _llama_server(work, "-cram", "0") as talk:
        talkers = work.talkers()

        async def relay(slot):
            for talker in talkers[slot::SLOTS]:
                await talk(talker, id_slot=slot)

        return _pass(talkers, await _timed(asyncio.gather(*map(relay, range(SLOTS)))))


async def python_server(work, cache):
    """llama-cpp-python's own server, which reports no reuse."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "model": work.weights.path,
        "host": "127.0.0.1",
        "port": port,
        "n_ctx": work.context,
        "n_threads": hardware.cores(),
        "n_threads_batch": hardware.cores(),
        "logits_all": False,
        "interrupt_requests": False,
        "verbose": False,
        "cache": cache,
        "cache_size": work.memory,
    }
    flags = [word for name, value in options.items() for word in (f"--{name}", str(value))]
    command = [str(rivals.llama_cpp_python()), "-m", "llama_cpp.server", *flags]
    manners = Manners("model", model_spec(work.context).sampling)
    async with (
        private_folder() as folder,
        tethered(command, log=folder / "log") as process,
        aiohttp.ClientSession(f"http://127.0.0.1:{port}", timeout=aiohttp.ClientTimeout()) as http,
    ):
        while True:
            assert process.poll() is None, log_tail(folder / "log")
            with suppress(aiohttp.ClientConnectionError):
                async with http.get("/v1/models"):
                    break
            await asyncio.sleep(0.1)

        async def talk(talker):
            for _ in range(work.turns):
                body = chat_body(talker.request, manners) | {"stream": False}
                body["min_tokens"] = work.reply_tokens
                async with http.post("/v1/chat/completions", json=body) as response:
                    answer = await response.json()
                message = Message("assistant", answer["choices"][0]["message"]["content"])
                usage = Usage(answer["usage"]["prompt_tokens"], 0, work.reply_tokens)
                talker.hear(Reply(message, True, usage, 0))

        talkers = work.talkers()
        done = _pass(talkers, await _timed(asyncio.gather(*map(talk, talkers))))
        return Pass(done.turns_per_second, None, done.context_tokens)


@asynccontextmanager
async def _llama_server(work, *options):
    program = ensure_program(None, gpu=False).path
    options = (*options, "--threads-http", str(AGENTS + 8))
    launch = Launch(
        program, work.weights.path, (), SLOTS, work.context, hardware.cores(), 600, options
    )
    async with (
        private_folder() as folder,
        start_server(launch, folder / "server.sock", folder / "log") as server,
    ):
        manners = await find_manners(server, model_spec(work.context))

        async def talk(talker, **extra):
            for _ in range(work.turns):
                reply = await server.client.chat(talker.request, manners, ignore_eos=True, **extra)
                talker.hear(reply)

        yield talk


async def _timed(awaitable):
    start = time.monotonic()
    await awaitable
    return time.monotonic() - start


def _pass(talkers, seconds, also_evaluated=0, disk=0):
    turns = sum(len(talker.replies) for talker in talkers)
    longest = max(talker.replies[-1].usage.prompt_tokens for talker in talkers)
    return Pass(turns / seconds, evaluated_per_new(talkers, also_evaluated), longest, disk)


def _drop_from_page_cache(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
