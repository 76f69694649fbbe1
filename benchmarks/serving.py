"""Sixteen agents on four slots of the real llama-server: pat against the ways to do without it."""

import asyncio
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import sides
from benchmarks.figures import spread, table, target
from benchmarks.sides import AGENTS, SLOTS, TEAM_SIZE, Work
from benchmarks.slots import with_slow_tools
from pat_tui.catalog.presets import presets
from pat_tui.domain.units import MIB, format_size
from pat_tui.host.progress import say
from pat_tui.serving import weights
from pat_tui.serving.scheduling.board import LEAD
from tests.support.pools import local_pool
from tests.support.tiny_model import write_tiny_hybrid

_TUNINGS = ((), ("-sps", "0"), ("-sps", "0", "-ctxcp", "0"), ("-sps", "0", "-kvu"))
_TRIAL_TURNS = 6


async def _sized(work):
    """The work with memory for all of its full-grown contexts, and for a quarter of them."""
    tokens, shape = (await sides.slot_for_life(work)).context_tokens, work.weights.shape
    each = tokens * shape.kv_bytes_per_token + 2 * shape.state_bytes
    return replace(work, memory=int(1.1 * AGENTS * each) + MIB), replace(
        work, memory=AGENTS * each // 4
    )


async def _tuned(work):
    """Each baseline's fastest settings, by a short trial in which the same share fits."""
    roomy, tight = await _sized(replace(work, turns=_TRIAL_TURNS))
    servers = {
        " ".join(flags) or "defaults": partial(sides.all_at_once, options=flags)
        for flags in _TUNINGS
    }
    pythons = {f"--cache {on}": partial(sides.python_server, cache=on) for on in (False, True)}
    best, rows = [], [("Server", "Fit", "Settings", "Turns/s")]
    for name, fit, trial, choices in (
        ("llama-server", "all", roomy, servers),
        ("llama-server", "quarter", tight, servers),
        ("llama-cpp-python", "quarter", tight, pythons),
    ):
        speeds = {words: (await side(trial)).turns_per_second for words, side in choices.items()}
        rows += [(name, fit, words, f"{speed:.1f}") for words, speed in speeds.items()]
        words = max(speeds, key=speeds.get)
        best.append((f"{name}, {words}", choices[words]))
    table(f"Tuning the baselines, over {_TRIAL_TURNS} turns", rows)
    return best


async def _interleaved(title, contenders, repeats):
    """The passes of each (name, fit, side, work), in the same order."""
    passes = [[] for _ in contenders]
    for repeat in range(repeats):
        for done, (name, fit, side, work) in zip(passes, contenders, strict=True):
            say(f"Pass {repeat + 1} of {repeats}: {name} ({fit})")
            done.append(await side(work))
    rows = [("Side", "Fit", "Memory", "Turns/s", "Evaluated/new", "Disk")]
    for done, (name, fit, _, work) in zip(passes, contenders, strict=True):
        ratios = [one.evaluated_per_new for one in done if one.evaluated_per_new]
        speeds = spread([one.turns_per_second for one in done], ".2f")
        disk = format_size(max(one.disk for one in done))
        waste = spread(ratios, ".2f") if ratios else "not reported"
        rows.append((name, fit, format_size(work.memory), speeds, waste, disk))
    table(title, rows)
    return passes


def _speed(passes):
    return median(one.turns_per_second for one in passes)


def _waste(*groups):
    return max(one.evaluated_per_new for passes in groups for one in passes)


async def _plain(work, repeats):
    roomy, tight = await _sized(work)
    server_roomy, server_tight, python_tight = await _tuned(work)
    contenders = [
        ("pat", "all", sides.pat, roomy),
        (server_roomy[0], "all", server_roomy[1], roomy),
        ("one slot for life", "-", sides.slot_for_life, work),
        ("pat", "quarter", sides.pat, tight),
        ("pat, page cache dropped", "quarter", partial(sides.pat, drop_pages=True), tight),
        (server_tight[0], "quarter", server_tight[1], tight),
        (python_tight[0], "quarter", python_tight[1], tight),
    ]
    passes = await _interleaved("SmolLM2-135M", contenders, repeats)
    pat_all, rival_all, limit, pat, _, rival, python = passes
    target("evaluated/new, plain model", _waste(pat_all, pat), most=1.15)
    target("speed over llama-server, a quarter fitting", _speed(pat) / _speed(rival), least=3)
    target("speed over llama-cpp-python, a quarter fitting", _speed(pat) / _speed(python), least=3)
    slowest = min(one.turns_per_second for one in rival_all)
    target(
        "speed over llama-server's slowest pass, all fitting", _speed(pat_all) / slowest, least=1
    )
    target("share of the limit, all fitting", _speed(pat_all) / _speed(limit), least=0.9)
    target("share of the limit, a quarter fitting", _speed(pat) / _speed(limit), least=0.9)


async def _hybrid(work, repeats):
    roomy, tight = await _sized(work)
    contenders = [("pat", "all", sides.pat, roomy), ("pat", "quarter", sides.pat, tight)]
    passes = await _interleaved("The tiny hybrid model", contenders, repeats)
    target("evaluated/new, hybrid model", _waste(*passes), most=1.15)


async def _slow_tools(work, repeats):
    uses = []
    for _ in range(repeats):
        async with local_pool(work.weights, work.context, slots=SLOTS) as pool:
            uses.append(await with_slow_tools(pool, work.talkers(), work.turns, TEAM_SIZE))
    busy = [use.busy for use in uses]
    rows = [("Slots busy", spread(busy, ".1%")), ("Lead", max(use.lead for use in uses))]
    table(f"Tool calls as long as replies of {work.reply_tokens} tokens", rows)
    target("slots busy", median(busy), least=0.9)
    target("lead over a teammate", max(use.lead for use in uses), most=LEAD)


def main(repeats):
    plain = Work(weights.fetch(presets()["smollm2-135m"].source))
    with tempfile.TemporaryDirectory() as folder:
        hybrid = weights.inspect(write_tiny_hybrid(Path(folder, "hybrid.gguf")))
        asyncio.run(_hybrid(Work(hybrid, context=4096), repeats))
    asyncio.run(_plain(plain, repeats))
    asyncio.run(_slow_tools(replace(plain, turns=4, reply_tokens=48), repeats))
