"""Whether the random-weight model can stand in for a real one in the benchmarks."""

import math

from benchmarks.figures import target
from benchmarks.workload import WORDS, Work

_GENERATED = 200


async def check_replies(bench):
    async with bench.server(Work(1, 1, 1), 1) as server:
        prompt = await server.tokens(" ".join(2 * WORDS))
        answer = await server.evaluate(
            0, prompt, n_predict=_GENERATED, n_probs=5, return_tokens=True
        )
        again = await server.tokens(answer["content"])
    target("tokens for each word", len(prompt) / (2 * len(WORDS)), most=1)
    same = sum(first == second for first, second in zip(answer["tokens"], again, strict=False))
    target("generated tokens that come back the same", same, least=_GENERATED)
    places = answer["completion_probabilities"]
    logprobs = [token["logprob"] for place in places for token in place["top_logprobs"]]
    broken = sum(value is None or not math.isfinite(value) for value in logprobs)  # NaN is null
    target("logprobs that are not finite", broken, most=0)
