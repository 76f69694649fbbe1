"""Starting pat's own placement, and comparing its arithmetic with what the servers allocate."""

import re
import shlex
from collections import Counter, defaultdict
from dataclasses import replace

from benchmarks.figures import table, target
from benchmarks.gpu.planning import DoesNotFit, machine_of, options_of
from pat_tui.cli.output.terminal import show
from pat_tui.domain import limits
from pat_tui.domain.units import GIB, MIB
from pat_tui.engine.planning.local import serving_of
from pat_tui.host import hardware
from pat_tui.host.folders import cache_folder
from pat_tui.host.together import together
from pat_tui.serving.llamacpp import memory
from pat_tui.serving.llamacpp.local_pool import open_local
from pat_tui.serving.llamacpp.placement import PlacementRequest, place
from tests.support.pools import model_spec

_SMALL_CARD = 24 * GIB
_CARDS = r"CUDA\d+"
_BUFFER = re.compile(r"(\S+) +(model|KV|RS|compute|output) buffer size = +([\d.]+) MiB")


async def check_placement(bench, context):
    await _check(bench, machine_of(bench), context)


async def check_small_cards(bench, context):
    """With no more than 24 GiB free on each card."""
    machine = machine_of(bench)
    if all(gpu.memory_free <= _SMALL_CARD for gpu in machine.gpus):
        raise DoesNotFit("no card has more than 24 GiB free")
    gpus = [
        replace(gpu, memory_total=gpu.memory_used + min(gpu.memory_free, _SMALL_CARD))
        for gpu in machine.gpus
    ]
    await _check(bench, replace(machine, gpus=gpus), context)


async def _check(bench, machine, context):
    weights, folder, incidents = bench.weights, cache_folder("logs"), []
    placement = place(
        weights.size, weights.shape, machine, PlacementRequest(limits.AGENTS, context)
    )
    serving = serving_of(weights, placement, options_of(bench))
    serving = serving.model_copy(update={"program": _verbose(serving.program, folder)})
    for log in folder.glob("replica-*"):
        log.unlink()
    model = model_spec(placement.context, weights.hash)
    async with open_local(serving, model, folder.joinpath, incidents.append) as pool:
        # CUDA takes its temporary buffers only when it needs them, and most for a full context.
        prompt = [ord("a") + n % 26 for n in range(placement.context - 1)]
        replicas = pool.replicas.values()
        answers = await together(replica.server.evaluate(0, prompt) for replica in replicas)
        in_use = {gpu.uuid: gpu.memory_used for gpu in hardware.usable_gpus(bench.gpus)}
    for incident in incidents:
        show(incident)
    target("faults at start-up, such as a plan that had to shrink", len(incidents), most=0)
    for replica, answer in zip(replicas, answers, strict=True):
        _compare(weights, replica, placement.kv_type)
        show(f"A prompt of {len(prompt):,}: {answer['timings']['prompt_per_second']:,.0f} tokens/s")
    planned = {uuid for plan in placement.replicas for uuid in plan.gpus}
    for gpu in (gpu for gpu in machine.gpus if gpu.uuid in planned):
        taken = in_use[gpu.uuid] - gpu.memory_used
        show(f"GPU {gpu.index}: NVML counts {taken // MIB:,} of {gpu.memory_free // MIB:,} MiB")
        target(f"share of GPU {gpu.index}'s free memory taken", taken / gpu.memory_free, most=1)
    if planned:
        taken = sum(in_use[gpu.uuid] - gpu.memory_used for gpu in machine.gpus)
        logged = sum(logged_buffers(replica.log, _CARDS).total() for replica in replicas)
        beyond = (taken - logged) / len(planned) / GIB
        target("GiB on each card beyond the logged buffers", beyond, most=1)  # what pat allows
        target("share of the logged buffers that NVML sees", taken / logged, least=1)


def _verbose(program, folder):
    """pat passes no options of the user's to the server, and only this level logs the buffers."""
    script = folder / "verbose-llama-server"
    script.write_text(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@" -lv 4\n')
    script.chmod(0o755)
    return script


def logged_buffers(log, places):
    """Bytes of each kind, in the places whose names match.

    Weights may lie in several buffers in one place. Any other buffer is logged again if it changes.
    """
    latest = defaultdict(dict)
    for line, (name, kind, size) in enumerate(_BUFFER.findall(log.read_text(errors="replace"))):
        if re.fullmatch(places, name):
            latest[kind][line if kind == "model" else name] = float(size) * MIB
    return Counter({kind: sum(sizes.values()) for kind, sizes in latest.items()})


def _compare(weights, replica, kv_type):
    """Like pat, it counts the input embedding, though that stays on the host."""
    plan, cards = replica.config.plan, len(replica.config.plan.gpus)
    cache = memory.KvCache(plan.sequences, replica.config.kv_tokens, kv_type)
    work = cards * memory.card_work_bytes(weights.shape, cache, cards)
    logged = logged_buffers(replica.log, _CARDS if cards else "CPU")
    parts = {
        "Weights": (weights.size, logged_buffers(replica.log, ".*")["model"]),
        "Caches": (memory.cache_bytes(weights.shape, cache), logged["KV"] + logged["RS"]),
        "Work": (
            work or memory.work_bytes(weights.shape, cache),
            logged["compute"] + logged["output"],
        ),
    }
    parts["All"] = tuple(map(sum, zip(*parts.values(), strict=True)))
    rows = [(name, *(f"{size / MIB:,.1f}" for size in sizes)) for name, sizes in parts.items()]
    table(
        f"{plan.devices}: {plan.slots} slots and {plan.spare_slots} spare, "
        f"{cache.tokens:,} tokens at {kv_type}",
        [("MiB", "pat's arithmetic", "The server's log"), *rows],
    )
    for name, most in (("Caches", 0.01), ("All", 0.05)):
        expected, found = parts[name]
        target(f"error of the arithmetic, {name.lower()}", abs(found / expected - 1), most=most)
