"""One KV pool against a cache for each slot: generating with gaps, and the cost of parking."""

import asyncio
import random
import time
from statistics import median

from benchmarks.figures import spread, table, target
from benchmarks.serving import small_bench
from benchmarks.workload import Work

SLOTS, BUSY = 16, 8
_LAYOUTS = {
    "split, packed": ("-no-kvu", range(BUSY)),
    "split, every other slot": ("-no-kvu", range(0, SLOTS, 2)),
    "unified, packed": ("-kvu", range(BUSY)),
    "unified, every other slot": ("-kvu", range(0, SLOTS, 2)),
}


async def _measure(bench, work, option, slots, depth, tokens):
    """Tokens a second, and the milliseconds to swap a context that grew among others."""
    prompt = [random.Random(n).randrange(32, 127) for n in range(depth)]
    async with bench.server(work, SLOTS, option, "-cram", "0", "-ctxcp", "1") as server:
        await server.evaluate(slots[0], prompt)
        await server.save(slots[0], "start")
        for slot in slots[1:]:
            await server.restore(slot, "start")
        start = time.monotonic()
        options = {"n_predict": tokens, "ignore_eos": True}
        await asyncio.gather(*(server.evaluate(slot, [*prompt, 40], **options) for slot in slots))
        speed, swaps = len(slots) * tokens / (time.monotonic() - start), []
        for slot in slots:
            _, saving = await server.save(slot, "parked")
            await server.erase(slot)
            swaps.append(1000 * (saving + await server.restore(slot, "parked")))
    return speed, median(swaps)


def compare_layouts(bench, repeats, depth=512, tokens=200):
    work = Work(SLOTS, SLOTS, SLOTS, context=depth + tokens + 256)
    passes, ideal = {name: [] for name in _LAYOUTS}, []
    for _ in range(repeats):
        ideal.append(bench.batched_speeds(work, [BUSY], depth + tokens // 2 - 24)[BUSY])
        for name, layout in _LAYOUTS.items():
            passes[name].append(asyncio.run(_measure(bench, work, *layout, depth, tokens)))
    rows = [(name, *map(spread, zip(*done, strict=True))) for name, done in passes.items()]
    table(
        f"{BUSY} of {SLOTS} slots busy, with {depth:,} tokens of prompt and {tokens:,} generated",
        [("Cache", "Tokens/s", "Swap, ms"), *rows, ("llama-batched-bench", spread(ideal), "")],
    )
    gapped = median(speed for speed, _ in passes["unified, every other slot"])
    target("every other slot over llama-batched-bench", gapped / median(ideal), least=0.85)


def main(repeats):
    compare_layouts(small_bench(), repeats)
