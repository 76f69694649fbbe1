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
from benchmarks.slots import LONG_COMMAND, Use, with_commands
from pat_tui.catalog.presets import presets
from pat_tui.domain.inference.chat import Message, Reply, Usage
from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.serving.api.chat_request import ApiProfile
from pat_tui.serving.llamacpp.kv_store import KvStore, Store
from pat_tui.serving.llamacpp.local_pool import LocalPool
from pat_tui.serving.llamacpp.replica import Replica
from pat_tui.serving.llamacpp.server import ServerConfig
from pat_tui.serving.scheduling.state import LEAD
from tests.support.pools import Talker, evaluated_per_new, opening

AGENTS, TEAM_SIZE, TURNS = 100, 10, 16
SHAPE, CONTEXT, REPLY_CAP = presets()["qwen3.8-27b"].shape, 65_536, 16_384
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
    """A token is a word. As in llama-server, a save or a restore halts every slot.

    It fails if its KV pool would ever be too small for the replies that it has begun.
    """

    def __init__(self, parking, files, chance, pool_tokens):
        self._pool_tokens, self._ends = pool_tokens, {}
        self.client = self
        self._parking, self._files, self._chance = parking, files, chance
        self._slots = {}
        self.halted = self._until = 0.0

    async def rendered(self, request, _):
        return " ".join(message.content for message in request.messages)

    async def tokens(self, text):
        return text.split()

    async def evaluate(self, slot, tokens):
        await self._work(len(tokens) / PROMPT_SPEED)
        self._slots[slot] = " ".join(tokens)
        return {"timings": {"prompt_n": len(tokens)}}

    async def chat(self, request, profile, id_slot, **_):
        prompt, held = await self.rendered(request, profile), self._slots.get(id_slot, "")
        length = _count(prompt)
        cached = _count(held) if prompt.startswith(held) else 0  # a hybrid cannot be cut back
        generated = self._chance.randint(*REPLY)
        seconds = (length - cached) / PROMPT_SPEED + generated / REPLY_SPEED
        self._ends[id_slot] = length + generated
        assert sum(self._ends.values()) <= self._pool_tokens, "the KV pool is overfull"
        await self._work(seconds)
        message = Message("assistant", " ".join("x" * generated))
        self._slots[id_slot] = f"{prompt} {message.content}"
        return Reply(message, False, Usage(length, cached, generated), seconds)

    async def save(self, slot, name):
        self._files[name] = self._slots[slot]
        return _bytes(_count(self._files[name])), await self._halt(name)

    async def restore(self, slot, name):
        self._slots[slot] = self._files[name]
        self._ends[slot] = _count(self._files[name])
        return await self._halt(name)

    async def erase(self, slot):
        self._slots[slot], self._ends[slot] = "", 0

    async def _halt(self, name):
        tier = (self._parking.links / name).readlink().parent.name
        seconds = _bytes(_count(self._files[name])) / SWAP_SPEED[tier]
        now = asyncio.get_running_loop().time()
        self.halted += seconds
        self._until = max(self._until, now) + seconds
        await asyncio.sleep(self._until - now)
        return seconds

    async def _work(self, seconds):
        seconds += max(0, self._until - asyncio.get_running_loop().time())
        while seconds:
            before = self.halted
            await asyncio.sleep(seconds)
            seconds = self.halted - before


def _count(text):
    return text.count(" ") + bool(text)


def _bytes(tokens):
    return tokens * SHAPE.kv_bytes_per_token + 2 * SHAPE.state_bytes


COMMANDS = {
    "as long as replies": lambda _, reply: reply.seconds,
    "the same, but 45 s for one in five": lambda n, reply: reply.seconds if n % 5 else LONG_COMMAND,
    "1 s, but 45 s for one in five": lambda number, _: 1.0 if number % 5 else LONG_COMMAND,
}


@dataclass(frozen=True)
class Case:
    """`fitting` is the share of the full-grown contexts that host memory holds.

    Each replica's KV pool holds `room` of a whole context for each slot.
    """

    replicas: int
    slots: int
    fitting: float = 1.0
    commands: str = next(iter(COMMANDS))
    room: float = 1.0


@dataclass(frozen=True)
class Result:
    """`halted` is the share of the replicas' time that went on saves and restores."""

    evaluated_per_new: float
    use: Use
    halted: float


def simulate(case):
    with tempfile.TemporaryDirectory() as folder, asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(_simulate(Path(folder), case))


async def _simulate(folder, case):
    everything = AGENTS * _bytes(OPENING + TURNS * (RESULT + sum(REPLY) // 2))
    memory = Store(folder / "memory", int(case.fitting * everything))
    parking = KvStore(folder, memory, Store(folder / "disk", everything))
    tokens = int(case.room * case.slots * CONTEXT)
    plan = ReplicaPlan(
        gpus=(), devices="", slots=case.slots, spare_slots=case.slots, kv_tokens=tokens
    )
    config, files, chance = ServerConfig(folder, folder, plan, CONTEXT, 0, ()), {}, random.Random(0)
    replicas = [Replica(number, config, folder, folder, print) for number in range(case.replicas)]
    serving = SimpleNamespace(shape=SHAPE, kv_type="f16")
    pool = LocalPool(replicas, parking, ApiProfile("", None), serving, print)
    for replica in replicas:
        replica.server = _Server(parking, files, chance, tokens)
    talkers = [Talker(f"a{n}", opening(OPENING), RESULT, REPLY_CAP) for n in range(AGENTS)]
    use = await with_commands(pool, talkers, TURNS, TEAM_SIZE, COMMANDS[case.commands])
    seconds = asyncio.get_running_loop().time() * len(replicas)
    halted = sum(replica.server.halted for replica in replicas) / seconds
    return Result(evaluated_per_new(talkers, pool.contexts.opening_tokens), use, halted)


def main(_repeats=1):
    cases = [
        Case(replicas, slots, fitting, commands)
        for replicas, slots in ((2, 16), (1, 32), (2, 32))
        for commands in COMMANDS
        for fitting in (1, 0.25)
    ]
    # Here it is tokens that run out, as on two pairs of 24 GiB cards, so slots cannot all be busy.
    tight = [Case(2, 16, 0.25, commands, room=0.35) for commands in COMMANDS]
    results = {case: simulate(case) for case in cases + tight}
    heads = ("Replicas", "Slots", "Room", "Fit", "Commands", "Busy", "Halted", "Drift")
    rows = [
        (
            *(case.replicas, case.slots, f"{case.room:.0%}", f"{case.fitting:.0%}", case.commands),
            *(f"{result.use.busy:.1%}", f"{result.halted:.1%}", result.use.drift),
        )
        for case, result in results.items()
    ]
    table(f"Simulation of {AGENTS} agents", [heads, *rows])
    waste = max(result.evaluated_per_new for result in results.values())
    target("simulated evaluated/new", waste, most=1.15)
    target("simulated slots busy", min(results[case].use.busy for case in cases), least=0.92)
    passed = max(result.use.passed for result in results.values())
    target("simulated turns past a waiting teammate", passed, most=2 * LEAD)
