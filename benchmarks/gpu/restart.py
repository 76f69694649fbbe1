"""Whether agents finish their turns when the server is killed in the middle of a reply."""

import asyncio
import time

from benchmarks.figures import target
from pat_tui.cli.output.terminal import show
from tests.support.pools import Talker, converse, local_pool, opening

_SLOTS, _AGENTS, _TURNS, _REPLY_TOKENS = 2, 6, 3, 64


async def check_restart(bench):
    machine = {"gpus": bench.gpus, "llama_server": bench.program}
    talkers = [Talker(f"a{n}", opening(), reply_tokens=_REPLY_TOKENS) for n in range(_AGENTS)]
    async with local_pool(bench.weights, slots=_SLOTS, replicas=1, **machine) as pool:
        replica = pool.replicas[1]
        first, plan = replica.server, replica.config.plan
        talking = asyncio.create_task(converse(pool, talkers, _TURNS, _AGENTS))

        async def until(condition):
            while not (talking.done() or condition()):
                await asyncio.sleep(0.002)

        await until(lambda: all(t.replies for t in talkers) and first.client.pending_tokens)
        first.process.kill()
        killed, before = time.monotonic(), [len(talker.replies) for talker in talkers]
        await until(lambda: replica.server not in (None, first))
        seconds = time.monotonic() - killed
        await talking
        show("\n".join([*pool.incidents, f"It was back after {seconds:.1f} s."]))
        target("servers started in its place", int(replica.server not in (None, first)), least=1)
        target("plans that had to shrink", int(replica.config.plan != plan), most=0)
    later = [reply for t, count in zip(talkers, before, strict=True) for reply in t.replies[count:]]
    whole = sum(reply.usage.generated_tokens == _REPLY_TOKENS for reply in later)
    target("whole replies after the kill", whole, least=max(1, _AGENTS * _TURNS - sum(before)))
    restored = sum(reply.service.cache in ("memory", "disk") for reply in later)
    target("parked contexts restored in the new server", restored, least=1)
