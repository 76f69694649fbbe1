"""Agents on the real llama-server: pat against its earlier self, and against the server alone."""

import asyncio
from dataclasses import astuple
from functools import partial
from statistics import median

from benchmarks import released
from benchmarks.figures import spread, table, target
from benchmarks.gpu.random_model import write_model
from benchmarks.sides import Bench, server_alone, with_pat
from benchmarks.workload import Work
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.folders import cache_entry
from pat_tui.host.progress import say
from pat_tui.serving.weights import model_files
from tests.support.tiny_model import Dimensions

WORKS = (
    Work(1, 8, 8, turns=2, context=4096, first_results=(0.005, 0.25)),
    Work(4, 12, 6, turns=2, context=2048, first_results=(0.01, 0.4)),
    Work(16, 20, 10, turns=2, context=2048, first_results=(0.01, 0.2)),
)
# A quarter of the 27B's width, and one of its sixteen groups of layers.
_SIZE = Dimensions(
    trained_context=32_768,
    vocabulary=4096,
    layers=4,
    width=1280,
    feed_forward=4352,
    heads=6,
    kv_heads=1,
    head=256,
    rope_sections=(11, 11, 10, 0),
    state=128,
    key_heads=4,
    value_heads=12,
)
_NOISE = 0.05  # at least: more if a side's own passes differ by more


def _settings(work):
    """A slot for each whole context, or more slots that share a pool which may fill."""
    yield f"{work.room} split", (work.room, "-no-kvu")
    for slots in sorted({min(work.agents, factor * work.room) for factor in (2, 4)}):
        yield f"{slots} unified", (slots, "-kvu")


def compare(bench, work, repeats):
    """Every setting of the server gets one pass. The fastest takes part in the further ones."""
    rivals = dict(_settings(work))
    passes = {"pat": [], **{name: [] for name in rivals}}
    earlier, shares, batches = [], [], []
    for repeat in range(repeats):
        say(f"Room for {work.room}: pass {repeat + 1} of {repeats}")
        done, generation = asyncio.run(with_pat(bench, work))
        passes["pat"].append(done)
        shares.append(generation.share_of(partial(bench.batched_speeds, work)))
        batches.append(generation.mean_batch)
        if work.room == 1 and released.has_history():
            earlier.append(released.run_released(bench.serving(work), bench.model(work), work))
        for name, setting in rivals.items():
            passes[name] += filter(None, [asyncio.run(server_alone(bench, work, *setting))])
        best = max(rivals, key=lambda name: _speed(passes[name]))
        rivals = {best: rivals[best]}

    sides = {name if name == "pat" else f"llama-server, {name}": p for name, p in passes.items()}
    sides |= {f"pat at {released.COMMIT}": earlier} if earlier else {}
    table(
        f"Room for {work.room}: {work.agents} agents, {work.turns} turns; "
        f"pat's mean batch was {median(batches):.1f}",
        [("Side", "Tokens/s", "Evaluated/new", "Failed", "Preempted"), *map(_row, sides.items())],
    )
    pat, rival, room = passes["pat"], passes[best], f"room for {work.room}"
    if earlier:
        target(f"speed over {released.COMMIT}, {room}", _speed(pat) / _speed(earlier), least=1.5)
    level = 1 - max(_NOISE, _range(pat), _range(rival))
    target(f"speed over llama-server alone, {room}", _speed(pat) / _speed(rival), least=level)
    claim = f"generation over llama-batched-bench's ({spread(shares, '.2f')}), {room}"
    target(claim, median(shares), least=0.85)
    target(f"evaluated/new, {room}", max(done.evaluated_per_new for done in pat), most=1.15)
    target(f"failed replies, {room}", sum(done.failures for done in pat), most=0)


def _speed(passes):
    return median(done.tokens_per_second for done in passes) if passes else 0


def _range(passes):
    """Half of it, as a share of the median."""
    speeds = [done.tokens_per_second for done in passes]
    return (max(speeds) - min(speeds)) / 2 / median(speeds)


def _row(side):
    name, passes = side
    if not passes:
        return name, "its pool kept filling", "", "", ""
    speeds = spread([done.tokens_per_second for done in passes])
    waste = spread([done.evaluated_per_new for done in passes], ".2f")
    failed, preempted = sum(p.failures for p in passes), sum(p.preemptions for p in passes)
    return name, speeds, waste, failed, preempted


def small_bench():
    """Random weights in a small version of the 27B's architecture.

    At f16 a CPU's step, like a GPU's, is bound by reading them. Quantised, it is bound by
    arithmetic, and gains little from a batch.
    """
    folder = cache_entry("benchmarks", f"model-{'-'.join(map(str, astuple(_SIZE)[1:7]))}")
    made_once(folder, lambda draft: write_model(draft / "model.gguf", _SIZE, quantised=False))
    return Bench(model_files.inspect(folder / "model.gguf"))


def main(repeats):
    for work in WORKS:
        compare(small_bench(), work, repeats)
