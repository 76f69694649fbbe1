"""Printing how pat serves a model: its placement, and the trials of `pat tune`."""

from pat_tui.cli.output.terminal import show, show_json, show_table
from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.inference.serving import ReplicaPlan, Speculation, SplitMode
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_size, plural
from pat_tui.engine.planning.fit import Fit
from pat_tui.engine.planning.tuning import Trial
from pat_tui.serving.llamacpp.memory import KvCache, cache_bytes, server_bytes


def describe_replica(replica: ReplicaPlan, context: int) -> str:
    half = replica.half_full_slots(context)
    fewer = f" ({half} with contexts half full)" if half < replica.slots else ""
    pool = f"{replica.pool(context):,} tokens"
    return f"{plural(replica.slots, 'slot')} on {replica.devices}{fewer}, with a pool of {pool}"


def describe_cache(kv_type: KvType, split_mode: SplitMode, speculation: Speculation) -> str:
    words = [f"{kv_type} cache"]
    words += [f"{split_mode} split"] if split_mode != "layer" else []
    words += [f"{speculation} speculation"] if speculation != "none" else []
    return ", ".join(words)


def show_fit(fit: Fit) -> None:
    placement, context = fit.placement, fit.placement.context
    rows = [("Context", f"{context:,} tokens for each agent")]
    for number, replica in enumerate(placement.replicas, start=1):
        cache = format_size(cache_bytes(fit.shape, _cache(fit, replica)))
        rows.append((f"Replica {number}", describe_replica(replica, context)))
        rows.append(("", f"{format_size(fit.size)} of weights and {cache} of cache"))
        if replica.layers:
            rows.append(("", f"{' + '.join(map(str, replica.layers))} layers"))
    if tuning := fit.tuning:
        words = describe_cache(placement.kv_type, tuning.split_mode, tuning.speculation)
        rows.append(("Serving", f"{words}, as `pat tune` found fastest"))
    else:
        rows.append(("Serving", describe_cache(placement.kv_type, "layer", "none")))
    used = {uuid for replica in placement.replicas for uuid in replica.gpus}
    if unused := [str(gpu.index) for gpu in fit.gpus if gpu.uuid not in used]:
        rows.append(("Unused", f"GPU {', '.join(unused)}, which would add no slot and no token"))
    show_table(rows)
    slots = sum(replica.half_full_slots(context) for replica in placement.replicas)
    show(f"{plural(slots, 'agent')} can generate at once with contexts half full.")


def show_fit_json(fit: Fit) -> None:
    placement, index = fit.placement, {gpu.uuid: gpu.index for gpu in fit.gpus}
    replicas = [
        {
            "gpus": [index[uuid] for uuid in replica.gpus],
            "slots": replica.half_full_slots(placement.context),
            "kv_tokens": replica.pool(placement.context),
            "kv_type": placement.kv_type,
            "max_slots": replica.slots,
            "spare_slots": replica.spare_slots,
            "bytes": server_bytes(fit.size, fit.shape, _cache(fit, replica)),
        }
        for replica in placement.replicas
    ]
    show_json({"context": placement.context, "replicas": replicas})


def _cache(fit: Fit, replica: ReplicaPlan) -> KvCache:
    return KvCache(replica.sequences, replica.pool(fit.placement.context), fit.placement.kv_type)


def show_trial(trial: Trial) -> None:
    tried = trial.candidate
    replicas = plural(tried.replicas, "replica")
    if trial.serving:
        replicas = " and ".join(replica.devices for replica in trial.serving.replicas)
    settings = describe_cache(tried.kv_type, tried.split_mode, tried.speculation)
    words = f"{replicas}, up to {plural(tried.slots, 'slot')}, {settings}"
    if trial.speed:
        show(f"{trial.speed.tokens_per_second:>8,.1f} tokens/s  {words}")
    else:
        reason = one_line(trial.failure.cause, 200) if trial.failure else "it generated nothing"
        show(f"{'failed':>17}  {words}: {reason}")
