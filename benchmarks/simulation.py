"""A simulation: pat's real pool, scheduler and parking, before imitated servers on a made-up clock.

The cache sizes are Qwen3.8-27B's. The speeds are assumptions, not measurements.
"""

import asyncio
import random
import selectors
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from benchmarks.figures import table, target
from benchmarks.slots import with_slow_tools
from pat_tui.domain.chat import Message, Reply, Usage
from pat_tui.domain.shape import ModelShape
from pat_tui.domain.units import KIB, MIB
from pat_tui.serving.local import LocalPool
from pat_tui.serving.parking import Parking, Store
from pat_tui.serving.replica import Replica
from pat_tui.serving.scheduling.board import LEAD
from pat_tui.serving.wire import Manners
from tests.support.pools import Talker, evaluated_per_new, opening

AGENTS, TEAM_SIZE, TURNS = 100, 10, 16
SHAPE = ModelShape(262_144, kv_bytes_per_token=64 * KIB, state_bytes=150 * MIB)
OPENING, RESULT, REPLY = 2000, 400, (200, 4000)  # tokens
PROMPT_SPEED, REPLY_SPEED = 2000, 30  # tokens a second, for one slot
SWAP_SPEED = {"memory": 4e9, "disk": 2e9}  # bytes a second, to save or to restore


class _Clock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "deadlock: nothing is due"
        self.now += timeout
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._clock = _Clock()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


class _Server:
    """A token is a word. As in llama-server, a save or a restore halts every slot."""

    def __init__(self, parking, files, chance):
        self.client = self
        self._parking, self._files, self._chance = parking, files, chance
        self._slots = {}
        self._halted = self._until = 0.0

    async def rendered(self, request, _):
        return " ".join(message.content for message in request.messages)

    async def tokens(self, text):
        return text.split()

    async def evaluate(self, slot, tokens):
        await self._work(len(tokens) / PROMPT_SPEED)
        self._slots[slot] = " ".join(tokens)
        return {"timings": {"prompt_n": len(tokens)}}

    async def chat(self, request, manners, id_slot, **_):
        prompt, held = await self.rendered(request, manners), self._slots.get(id_slot, "")
        length = _count(prompt)
        cached = _count(held) if prompt.startswith(held) else 0  # a hybrid cannot be cut back
        generated = self._chance.randint(*REPLY)
        seconds = (length - cached) / PROMPT_SPEED + generated / REPLY_SPEED
        await self._work(seconds)
        message = Message("assistant", " ".join("x" * generated))
        self._slots[id_slot] = f"{prompt} {message.content}"
        return Reply(message, False, Usage(length, cached, generated), seconds)

    async def save(self, slot, name):
        self._files[name] = self._slots[slot]
        return _bytes(_count(self._files[name])), await self._halt(name)

    async def restore(self, slot, name):
        self._slots[slot] = self._files[name]
        return await self._halt(name)

    async def _halt(self, name):
        tier = (self._parking.links / name).readlink().parent.name
        seconds = _bytes(_count(self._files[name])) / SWAP_SPEED[tier]
        now = asyncio.get_running_loop().time()
        self._halted += seconds
        self._until = max(self._until, now) + seconds
        await asyncio.sleep(self._until - now)
        return seconds

    async def _work(self, seconds):
        seconds += max(0, self._until - asyncio.get_running_loop().time())
        while seconds:
            before = self._halted
            await asyncio.sleep(seconds)
            seconds = self._halted - before


def _count(text):
    return text.count(" ") + bool(text)


def _bytes(tokens):
    return tokens * SHAPE.kv_bytes_per_token + 2 * SHAPE.state_bytes


@dataclass(frozen=True)
class Result:
    evaluated_per_new: float
    busy: float
    lead: int


def simulate(replicas, slots, fitting):
    """`fitting` is the share of the full-grown contexts that host memory holds."""
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(_simulate(Path(folder), replicas, slots, fitting))


async def _simulate(folder, count, slots, fitting):
    everything = AGENTS * _bytes(OPENING + TURNS * (RESULT + sum(REPLY) // 2))
    memory = Store(folder / "memory", int(fitting * everything))
    parking = Parking(folder, memory, Store(folder / "disk", everything))
    launch, files, chance = SimpleNamespace(gpus=(), slots=slots), {}, random.Random(0)
    replicas = [Replica(number, launch, folder, folder, print) for number in range(count)]
    pool = LocalPool(replicas, parking, Manners("", None), SimpleNamespace(shape=SHAPE), print)
    for replica in replicas:
        replica.server = _Server(parking, files, chance)
    talkers = [Talker(f"a{number}", opening(OPENING), RESULT) for number in range(AGENTS)]
    use = await with_slow_tools(pool, talkers, TURNS, TEAM_SIZE)
    return Result(evaluated_per_new(talkers, pool.contexts.opening_tokens), use.busy, use.lead)


def main(_repeats=1):
    shapes = [(2, 4), (4, 4), (8, 4), (2, 8), (2, 16)]
    results = {
        (*shape, fitting): simulate(*shape, fitting) for shape in shapes for fitting in (1, 0.25)
    }
    table(
        f"Simulation of {AGENTS} agents, with tool calls as long as replies",
        [("Replicas", "Slots each", "Fit in memory", "Evaluated/new", "Slots busy", "Lead")]
        + [
            (replicas, slots, f"{fit:.0%}", f"{r.evaluated_per_new:.3f}", f"{r.busy:.1%}", r.lead)
            for (replicas, slots, fit), r in results.items()
        ],
    )
    on_four = [result for (_, slots, _), result in results.items() if slots == 4]
    target("simulated evaluated/new", max(r.evaluated_per_new for r in results.values()), most=1.15)
    target("simulated slots busy, 4 slots each", min(r.busy for r in on_four), least=0.9)
    target("simulated lead", max(r.lead for r in results.values()), most=LEAD)
