"""The time to save and restore a context that grew among others in one KV pool.

Replies generated together take the pool's cells in turn, and llama.cpp copies each unbroken run of
a context's cells separately. On a GPU each copy is a call to the driver.
"""

import asyncio
import filecmp
import random
import time
from statistics import median

from benchmarks.figures import table, target
from benchmarks.gpu.planning import require_room
from benchmarks.workload import Work
from pat_tui.domain.units import format_size
from pat_tui.host.folders import cache_folder, private_folder
from pat_tui.serving.llamacpp import memory
from pat_tui.serving.llamacpp.local_pool import SHARED_MEMORY
from pat_tui.serving.llamacpp.server import start_server

_SLOTS = 4
_FILES = 4


async def check_swapping(bench, depth, generated):
    work = Work(_SLOTS, _SLOTS, _SLOTS, context=depth + generated + 256)
    require_room(bench, work, _SLOTS)
    # A file holds the recurrent state twice. Like pat, this keeps it in memory if there is room.
    file_bytes = memory.cache_bytes(bench.weights.shape, memory.KvCache(2, work.context, "f16"))
    in_memory = bench.serving(work).cache_ram > _FILES * file_bytes
    async with (
        private_folder() as private,
        private_folder(SHARED_MEMORY if in_memory else cache_folder("parked")) as folder,
    ):
        options = ("-kvu", "-cram", "0", "-ctxcp", "1", "--slot-save-path", f"{folder}/")
        config = bench.server_config(work, _SLOTS, *options)
        async with start_server(config, private / "server.sock", private / "log") as server:
            generating = await _grow(server, depth, generated)
            size, *interleaved = await _swap(server, "interleaved")
            for slot in range(_SLOTS):
                await server.erase(slot)
            await server.restore(0, "interleaved")
            _, *unbroken = await _swap(server, "unbroken")
        same = filecmp.cmp(folder / "interleaved", folder / "unbroken", shallow=False)
    rows = {"Among the others": interleaved, "Alone, in one run of cells": unbroken}
    table(
        f"One of {_SLOTS} contexts with {depth:,} tokens of prompt and {generated:,} generated, at "
        f"{_SLOTS * generated / generating:,.0f} tokens/s in all; "
        f"{format_size(size)} {'in memory' if in_memory else 'on disk'}",
        [
            ("Context", "Save, ms", "Restore, ms"),
            *((name, *(f"{1000 * each:,.1f}" for each in times)) for name, times in rows.items()),
        ],
    )
    target("files that differ after a restore", int(not same), most=0)
    # The server stands still meanwhile, and slots should be 92% busy.
    claim = "time of a swap for each reply over the time to generate them"
    target(claim, _SLOTS * sum(interleaved) / generating, most=0.08)


async def _grow(server, depth, generated):
    """The seconds that all slots took to generate at once, after the same prompt."""
    prompt = random.Random(0).choices(range(32, 127), k=depth)
    await server.evaluate(0, prompt)
    await server.save(0, "start")
    for slot in range(1, _SLOTS):
        await server.restore(slot, "start")
    start, options = time.monotonic(), {"n_predict": generated, "ignore_eos": True}
    await asyncio.gather(*(server.evaluate(n, [*prompt, 40 + n], **options) for n in range(_SLOTS)))
    return time.monotonic() - start


async def _swap(server, name):
    """The file's size, and the median seconds to save and to restore. `name` is the first file."""
    saves, restores = [], []
    for file in (name, "again", "again"):
        size, seconds = await server.save(0, file)
        saves.append(seconds)
        await server.erase(0)
        restores.append(await server.restore(0, file))
    return size, median(saves), median(restores)
