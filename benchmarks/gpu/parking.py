"""Whether a context is the same after it has been parked, with each type of KV cache."""

from benchmarks.figures import target
from pat_tui.cli.output.terminal import show
from pat_tui.serving.llamacpp.memory import can_quantize
from tests.support.pools import local_pool, next_logprobs

_TOLERANCE = 1e-3


async def check_parking(bench):
    for kv_type in ("f16", "q8_0") if can_quantize(bench.weights.shape) else ("f16",):
        await _check(bench, kv_type)


async def _check(bench, kv_type):
    machine = {"gpus": bench.gpus, "llama_server": bench.program, "kv_type": kv_type}
    async with local_pool(bench.weights, slots=1, replicas=1, **machine) as pool:
        target(f"faults found at start-up, {kv_type}", len(pool.incidents), most=0)
        if pool.incidents:
            show("\n".join(pool.incidents))
            return
        kept = await next_logprobs(pool, rewrite=True)
        restored = await next_logprobs(pool, "stranger", rewrite=True)
        other = await next_logprobs(pool)
    target(f"logprob gap after parking, {kv_type}", _gap(kept, restored), most=_TOLERANCE)
    # Or a model that ignored its context would pass.
    target(f"logprob gap to another context, {kv_type}", _gap(kept, other), least=10 * _TOLERANCE)


def _gap(first, second):
    return max(abs(one - other) for one, other in zip(first, second, strict=True))
