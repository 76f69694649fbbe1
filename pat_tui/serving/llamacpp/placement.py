"""Fitting a model to the machine: replicas, slots, context and caches. Pure arithmetic."""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.machine import Gpu
from pat_tui.domain.units import GIB, MIB, format_size, plural
from pat_tui.serving.llamacpp import memory
from pat_tui.serving.llamacpp.memory import KvCache

_GPU_OVERHEAD = GIB  # on each card: CUDA's context, cuBLAS's workspace and temporary buffers
_CPU_OVERHEAD = 256 * MIB
_MAX_SLOTS = 32  # more would slow each reply for little gain in all
_MIN_CONTEXT = 4096  # a context is shortened no further unless the user asks
_MAX_DISK = 256 * GIB
_STEP = 256  # llama.cpp rounds a pool up to a multiple of this many tokens
_SLOTS_PER_CONTEXT = 8  # at most: short contexts need more slots than whole ones
_STATE_SHARE = 1 / 10  # but each slot takes a hybrid's state, which gets at most this of a cache

# The estimate of speed counts the bytes that a GPU moves in one step.
_ARITHMETIC = 1 / 32  # each reply's computing takes as long as reading this share of the weights
_Q8_TRAFFIC = (34 + 64 + 64) / 64  # CUDA reads the cache, writes it as f16, and reads that
Q8_GAIN = 1.1  # it changes a model's output a little, so a small gain is not worth it


@dataclass(frozen=True)
class Hardware:
    """The machine's GPUs and cores, and its free bytes in memory, in /dev/shm and on disk."""

    gpus: Sequence[Gpu]
    cores: int
    memory: int
    shared_memory: int
    disk: int


@dataclass(frozen=True)
class PlacementRequest:
    """What the user asked for. A field that is None is chosen to suit the machine."""

    agents: int
    usual_context: int
    context: int | None = None
    slots: int | None = None
    replicas: int | None = None
    cache_ram: int | None = None
    cache_disk: int | None = None
    kv_type: KvType | None = None
    most_slots: int | None = None  # a limit on each replica, which pat may stay under
    most_tokens: int | None = None  # the same for its KV pool


@dataclass(frozen=True)
class Placement:
    """`cache_ram` is for each replica, and `cache_disk` for all together."""

    replicas: tuple[ReplicaPlan, ...]
    kv_type: KvType
    context: int
    cache_ram: int
    cache_disk: int


def place(size: int, shape: ModelShape, machine: Hardware, request: PlacementRequest) -> Placement:
    return placements(size, shape, machine, request)[0]


def placements(
    size: int, shape: ModelShape, machine: Hardware, request: PlacementRequest
) -> list[Placement]:
    """All placements with the longest context that fits, the fastest by estimate first."""
    if request.context and request.context > shape.trained_context:
        raise BadInput(
            f"the model was trained on at most {shape.trained_context:,} tokens",
            f"Use --context {shape.trained_context} or less.",
        )
    if request.kv_type == "q8_0" and not memory.can_quantize(shape):
        raise BadInput(
            f"q8_0 needs heads of a multiple of 32 values, and this model's have {shape.head_size}",
            "Use --kv-type f16.",
        )
    context = request.context or min(request.usual_context, shape.trained_context)
    while not (found := _Fitter(size, shape, machine, request, context).placements()):
        if request.context or context <= _MIN_CONTEXT:
            raise _too_large(size, shape, context, machine, request)
        context //= 2
    return found


@dataclass(frozen=True)
class _Fitter:
    """Finds the placements for one length of context. `size` is the weights' bytes."""

    size: int
    shape: ModelShape
    machine: Hardware
    request: PlacementRequest
    context: int

    def placements(self) -> list[Placement]:
        kv_types: list[KvType] = [self.request.kv_type or "f16"]
        if not self.request.kv_type and memory.can_quantize(self.shape):
            kv_types.append("q8_0")
        if not self.machine.gpus:  # where q8_0 is slower, and so the last resort
            return [self._placement(plans, kv) for kv in kv_types if (plans := self._on_cpu(kv))]
        most = min(len(self.machine.gpus), self.request.agents)
        counts = [self.request.replicas] if self.request.replicas else range(1, most + 1)
        found = [
            self._placement(replicas, kv_type)
            for kv_type in kv_types
            for count in counts
            if (replicas := self._on_gpus(count, kv_type))
        ]
        return sorted(found, key=self._speed, reverse=True)

    def _on_gpus(self, count: int, kv_type: KvType) -> list[ReplicaPlan]:
        """Plans `count` replicas, on groups of cards with about equal memory."""
        groups: list[list[Gpu]] = [[] for _ in range(count)]
        for gpu in sorted(self.machine.gpus, key=lambda gpu: (-gpu.memory_free // GIB, gpu.index)):
            min(groups, key=lambda group: sum(each.memory_free for each in group)).append(gpu)
        agents = math.ceil(self.request.agents / count)
        replicas = [self._on_group(group, agents, kv_type) for group in groups]
        return [replica for replica in replicas if replica] if all(replicas) else []

    def _on_group(self, group: Sequence[Gpu], agents: int, kv_type: KvType) -> ReplicaPlan | None:
        """Plans one replica. A card that adds nothing is left out, since each slows a step."""

        def split(cards: Sequence[Gpu], cache: KvCache, margin: int = 0) -> tuple[int, ...] | None:
            free = [card.memory_free - _GPU_OVERHEAD - margin for card in cards]
            return memory.split_layers(self.size, self.shape, cache, free)

        def largest(cards: Sequence[Gpu]) -> KvCache | None:
            return self._largest_cache(lambda c: bool(split(cards, c)), agents, kv_type)

        subsets = [group[:count] for count in range(1, len(group) + 1)]
        fitted = [(cards, cache) for cards in subsets if (cache := largest(cards))]
        if not fitted:
            return None
        cards, cache = max(fitted, key=lambda fit: (fit[1].sequences, fit[1].tokens))
        # What is left over is spread evenly, in case the estimate is low on any card.
        margins = range(0, cards[0].memory_free, 16 * MIB)
        margin = _largest_where(margins, lambda margin: bool(split(cards, cache, margin)))
        layers = split(cards, cache, margin or 0)
        used = [(card, count) for card, count in zip(cards, layers or (), strict=True) if count]
        uuids = tuple(card.uuid for card, _ in used)
        devices = "GPU " + "+".join(str(card.index) for card, _ in used)
        counts = tuple(count for _, count in used) if len(used) > 1 else ()
        return self._plan(cache, gpus=uuids, devices=devices, layers=counts)

    def _on_cpu(self, kv_type: KvType) -> list[ReplicaPlan]:
        """Replicas share the mapped weights, and leave half of the rest free if they can."""
        count = self.request.replicas or 1
        room = (self.machine.memory - self.size) // count - _CPU_OVERHEAD
        agents = math.ceil(self.request.agents / count)

        def within(most: int) -> KvCache | None:
            def fits(cache: KvCache) -> bool:
                return memory.server_bytes(0, self.shape, cache) <= most

            return self._largest_cache(fits, agents, kv_type)

        if not (cache := within(room // 2) or within(room)):
            return []
        # llama.cpp's own choice, the physical cores, ignores a limit on which cores it may use.
        threads = max(1, self.machine.cores // count)
        return [self._plan(cache, gpus=(), devices="the CPU", threads=threads)] * count

    def _plan(self, cache: KvCache, **devices: Any) -> ReplicaPlan:
        slots = self._slots(cache.sequences)
        spare = cache.sequences - slots
        return ReplicaPlan(slots=slots, spare_slots=spare, kv_tokens=cache.tokens, **devices)

    def _slots(self, sequences: int) -> int:
        return self.request.slots or min(sequences, self.request.most_slots or _MAX_SLOTS)

    def _largest_cache(
        self, fits: Callable[[KvCache], bool], agents: int, kv_type: KvType
    ) -> KvCache | None:
        """The most sequences, up to a spare one for each slot, and then the most tokens."""
        fewest, whole = self.request.slots or 1, _rounded(self.context)
        most = min(2 * self._slots(agents), max(agents, fewest), limits.SLOTS)

        token = max(1, memory.bytes_per_token(self.shape, kv_type))
        beside_state = self.shape.state_bytes * (1 / _STATE_SHARE - 1) / token
        each = min(max(self.context / _SLOTS_PER_CONTEXT, beside_state), self.context / 2)

        def has_room(count: int) -> bool:
            tokens = max(whole, _rounded(count * each))
            return fits(KvCache(count, tokens, kv_type))

        count = _largest_where(range(fewest, most + 1), has_room) or fewest
        longest = min(self._slots(count) * whole, self.request.most_tokens or math.inf)
        pools = range(whole, max(whole, int(longest)) + 1, _STEP)
        tokens = _largest_where(pools, lambda tokens: fits(KvCache(count, tokens, kv_type)))
        return KvCache(count, tokens, kv_type) if tokens else None

    def _speed(self, placement: Placement) -> float:
        """Replies for each byte moved, with contexts half full. A group's cards work in turn."""
        quantized, depth = placement.kv_type == "q8_0", self.context / 2
        kv = depth * self.shape.kv_bytes_per_token * (_Q8_TRAFFIC if quantized else 1)
        each = kv + 2 * self.shape.state_bytes + _ARITHMETIC * self.size
        batches = [min(r.slots, r.pool(self.context) / depth) for r in placement.replicas]
        share = min(1, self.request.agents / sum(batches))
        speed = sum(batch * share / (self.size + batch * share * each) for batch in batches)
        return speed / (Q8_GAIN if quantized else 1)

    def _placement(self, replicas: Sequence[ReplicaPlan], kv_type: KvType) -> Placement:
        """Adds the memory and disk for saved contexts."""
        machine, request = self.machine, self.request
        caches = (KvCache(r.sequences, r.pool(self.context), kv_type) for r in replicas)
        on_host = self.size + sum(memory.server_bytes(0, self.shape, cache) for cache in caches)
        free = max(0, machine.memory - (0 if machine.gpus else on_host))
        most_ram = machine.shared_memory // len(replicas)
        # Half of what is free is left to the agents' containers.
        cache_ram = min(free // 2 // len(replicas), most_ram * 3 // 4)
        if request.cache_ram is not None:
            cache_ram = min(request.cache_ram, most_ram)
        cache_disk = min(machine.disk // 2, _MAX_DISK)
        if request.cache_disk is not None:
            cache_disk = min(request.cache_disk, machine.disk)
        return Placement(tuple(replicas), kv_type, self.context, cache_ram, cache_disk)


def _largest_where(values: range, holds: Callable[[int], bool]) -> int | None:
    """The largest value for which something holds, if it holds for all below that."""
    count = bisect_left(values, True, key=lambda value: not holds(value))
    return values[count - 1] if count else None


def _rounded(tokens: float) -> int:
    return math.ceil(tokens / _STEP) * _STEP


def _too_large(
    size: int, shape: ModelShape, context: int, machine: Hardware, request: PlacementRequest
) -> BadInput:
    slots, replicas = request.slots or 1, request.replicas or 1
    if replicas > 1 and machine.gpus:
        return BadInput(
            f"these GPUs cannot hold {replicas} replicas of the model",
            "Lower --replicas, or leave it out.",
        )
    kv_type = request.kv_type or ("q8_0" if memory.can_quantize(shape) else "f16")
    need = memory.server_bytes(size, shape, KvCache(slots, context, kv_type))
    need += len(machine.gpus) * _GPU_OVERHEAD or _CPU_OVERHEAD
    free = sum(gpu.memory_free for gpu in machine.gpus) if machine.gpus else machine.memory
    return BadInput(
        f"the model with {plural(slots, 'slot')} and {context:,} tokens needs over "
        f"{format_size(need)}; {'the GPUs have' if machine.gpus else 'there is'} "
        f"{format_size(free)} free",
        "Lower --slots or --context, or choose a smaller model from `pat model list`.",
    )
