"""A model's placement, in words and as JSON."""

import json

from pat_tui.cli.output.summary import cache_words, replica_words
from pat_tui.cli.output.terminal import show, show_table
from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.domain.units import format_size, plural
from pat_tui.engine.planning.fit import Fit
from pat_tui.serving.llamacpp.memory import KvCache, cache_bytes, server_bytes


def show_fit(fit: Fit) -> None:
    placement, tuning = fit.placement, fit.tuning
    context = placement.context
    rows = [("Context", f"{context:,} tokens for each agent")]
    for number, replica in enumerate(placement.replicas, start=1):
        cache = format_size(cache_bytes(fit.shape, _cache(fit, replica)))
        layers = " + ".join(map(str, replica.layers))
        rows += [
            (f"Replica {number}", replica_words(replica, context)),
            ("", f"{format_size(fit.size)} of weights and {cache} of cache"),
            *([("", f"{layers} layers")] if layers else []),
        ]
    if tuning:
        words = cache_words(placement.kv_type, tuning.split_mode, tuning.speculation)
        rows.append(("Serving", f"{words}, as `pat tune` found fastest"))
    else:
        rows.append(("Serving", cache_words(placement.kv_type, "layer", "none")))
    used = {uuid for replica in placement.replicas for uuid in replica.gpus}
    if unused := [str(gpu.index) for gpu in fit.gpus if gpu.uuid not in used]:
        rows.append(("Unused", f"GPU {', '.join(unused)}, which would add no slot and no token"))
    show_table(rows)
    slots = sum(replica.half_full_slots(context) for replica in placement.replicas)
    show(f"{plural(slots, 'agent')} can generate at once with contexts half full.")


def fit_json(fit: Fit) -> str:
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
    return json.dumps({"context": placement.context, "replicas": replicas}, indent=2)


def _cache(fit: Fit, replica: ReplicaPlan) -> KvCache:
    return KvCache(replica.sequences, replica.pool(fit.placement.context), fit.placement.kv_type)
