"""Ways to get the same conversations through one model, with the same memory for the KV cache."""

import asyncio
import json
import subprocess
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from benchmarks.workload import summary, through_pool, timed
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.experiment.spec import ModelSpec
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.model import Sampling
from pat_tui.domain.units import MIB
from pat_tui.engine.planning.local import serving_of, this_machine
from pat_tui.host import hardware
from pat_tui.host.folders import private_folder
from pat_tui.serving.api.errors import PoolFull
from pat_tui.serving.llamacpp.build import ensure_batched_bench
from pat_tui.serving.llamacpp.local_pool import open_local
from pat_tui.serving.llamacpp.placement import PlacementRequest, place
from pat_tui.serving.llamacpp.probes import find_profile
from pat_tui.serving.llamacpp.server import ServerConfig, start_server

_MOST_FAILURES = 3  # for each agent, after which a setting of llama-server's is given up


@dataclass(frozen=True)
class Bench:
    """One replica of these weights. `gpus` are numbers, and empty for the CPU."""

    weights: object
    gpus: tuple[int, ...] = ()
    program: object = None

    def model(self, work):
        # Greedy text comes back as the same tokens, so that what is evaluated again is a miss.
        sampling, cap = Sampling(temperature=0), work.context // 4
        return ModelSpec(
            name="model", hash=None, context=work.context, reply_tokens=cap, sampling=sampling
        )

    def serving(self, work, slots=None):
        """As pat would place it if memory held no more tokens than the work's."""
        wishes = PlacementRequest(work.agents, work.context, work.context, slots, 1, kv_type="f16")
        wishes = replace(wishes, most_tokens=work.kv_tokens)
        machine = this_machine(hardware.usable_gpus(self.gpus))
        placement = place(self.weights.size, self.weights.shape, machine, wishes)
        serving = serving_of(self.weights, placement, MachineOptions(llama_server=self.program))
        plan = serving.replicas[0].model_copy(update={"kv_tokens": work.kv_tokens})
        return serving.model_copy(update={"replicas": (plan,)})

    def server_config(self, work, slots, *options):
        serving = self.serving(work)
        plan = serving.replicas[0].model_copy(update={"slots": slots, "spare_slots": 0})
        return ServerConfig(serving.program, serving.weights, plan, work.context, 600, options)

    @asynccontextmanager
    async def pool(self, work, slots=None):
        """With what it has reported as `incidents`."""
        serving, incidents = self.serving(work, slots), []
        async with (
            private_folder() as logs,
            open_local(serving, self.model(work), logs.joinpath, incidents.append) as pool,
        ):
            pool.incidents = incidents
            yield pool

    @asynccontextmanager
    async def server(self, work, slots, *options):
        """llama-server alone."""
        async with private_folder() as folder:
            config = self.server_config(work, slots, *options, "--slot-save-path", f"{folder}/")
            async with start_server(config, folder / "server.sock", folder / "log") as server:
                yield server

    def batched_speeds(self, work, batches, depth):
        """Tokens a second from llama-batched-bench, on a split cache with no gaps."""
        config, steps = self.server_config(work, 1), 48
        device = ("-ngl", 999) if self.gpus else ("-t", config.plan.threads, "--device", "none")
        # To share one prompt it steps back a token, which a hybrid model's state cannot do.
        shared = () if self.weights.shape.state_bytes else ("-pps",)
        command = [
            *(ensure_batched_bench(gpu=bool(self.gpus)), "-m", config.weights, *device),
            *("-c", max(batches) * (depth + steps + 256), *shared, "--output-format", "jsonl"),
            *("-npp", depth, "-ntg", steps, "-npl", ",".join(map(str, batches))),
        ]
        done = subprocess.run(
            list(map(str, command)), env=config.environment, capture_output=True, check=True
        )
        lines = [line for line in done.stdout.splitlines() if line.startswith(b"{")]
        return {row["pl"]: row["speed_tg"] for row in map(json.loads, lines)}


class Generation:
    """A pool that times the stretches in which every leased slot generates, by batch size.

    The rest of the time goes on prompts and restores, which llama-batched-bench does not time.
    """

    def __init__(self, pool):
        self.scheduler, self.contexts, self.leave = pool.scheduler, pool.contexts, pool.leave
        self.tokens, self.seconds = defaultdict(int), defaultdict(float)
        self._usage, self._depths = Usage(), 0.0
        self._pool, self._streamed, self._last = pool, {}, (0, 0.0)

    async def reply(self, agent, request, **options):
        hearing = replace(request, on_tokens=lambda tokens: self._hear(agent, tokens))
        reply = await self._pool.reply(agent, hearing, **options)
        usage = reply.usage
        self._usage += usage
        self._depths += usage.generated_tokens * (usage.prompt_tokens + usage.generated_tokens / 2)
        return reply

    def _hear(self, agent, tokens):
        new, now = tokens - self._streamed.pop(agent, tokens), time.monotonic()
        if tokens:
            self._streamed[agent] = tokens
        state = self.scheduler.state
        leased = sum(slot.state == "leased" for slot in state.slots)
        batch = leased if tokens and leased == len(self._streamed) else 0
        if batch and batch == self._last[0]:
            self.tokens[batch] += new
            self.seconds[batch] += now - self._last[1]
        self._last = (batch, now)

    def share_of(self, batched_speeds):
        """The time that llama-batched-bench takes for the same tokens, over the time taken."""
        total = sum(self.tokens.values())
        batches = sorted(batch for batch, tokens in self.tokens.items() if tokens > total / 50)
        speeds = batched_speeds(batches, round(self._depths / self._usage.generated_tokens))
        ideal = sum(self.tokens[batch] / speeds[batch] for batch in batches)
        return ideal / sum(self.seconds[batch] for batch in batches)

    @property
    def mean_batch(self):
        steps = sum(tokens / batch for batch, tokens in self.tokens.items())
        return sum(self.tokens.values()) / steps


async def with_pat(bench, work):
    """The pass, and its Generation."""
    async with bench.pool(work) as pool:
        done = await through_pool(generation := Generation(pool), work)
        return replace(done, failures=len(pool.incidents), preemptions=pool.preemptions), generation


async def server_alone(bench, work, slots, *options):
    """Every agent asks as soon as it can, and again if the pool was full. None if that goes on."""
    host = bench.serving(work).cache_ram // MIB
    options = (*options, "-cram", str(host), "--threads-http", str(work.agents + 8))
    conversations, failures = work.conversations(), 0
    async with bench.server(work, slots, *options) as server:
        profile = await find_profile(server, bench.model(work))

        async def ask(request, **extra):
            nonlocal failures
            while True:
                try:
                    return await server.client.chat(request, profile, **extra)
                except PoolFull:
                    if (failures := failures + 1) > _MOST_FAILURES * work.agents:
                        raise

        talks = [asyncio.create_task(conversation.talk(ask)) for conversation in conversations]
        try:
            return summary(work, conversations, await timed(talks), failures=failures)
        except PoolFull:
            return None
        finally:
            for talk in talks:
                talk.cancel()
            await asyncio.gather(*talks, return_exceptions=True)
