"""Fitting a model to the machine: replicas, slots, context and caches. Pure arithmetic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.machine import Gpu
from pat_tui.domain.serving import ReplicaPlan
from pat_tui.domain.shape import ModelShape
from pat_tui.domain.units import GIB, MIB, format_size, plural

_GPU_OVERHEAD = 3 * GIB // 2  # CUDA's context and llama.cpp's compute buffers
_CPU_OVERHEAD = 512 * MIB
_GPU_SLOTS, _CPU_SLOTS = 32, 8  # more would slow each reply for little gain in all
_SHORTEST = 4096  # a context is shortened no further unless the user asks
_MOST_DISK = 256 * GIB


@dataclass(frozen=True)
class Machine:
    """Free bytes in each place."""

    gpus: Sequence[Gpu]
    cores: int
    memory: int
    shared_memory: int
    disk: int


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. None is sized from the machine."""

    agents: int
    usual_context: int
    context: int | None = None
    slots: int | None = None
    replicas: int | None = None
    cache_ram: int | None = None
    cache_disk: int | None = None


@dataclass(frozen=True)
class Placement:
    """`cache_ram` is for each replica, and `cache_disk` for all together."""

    replicas: tuple[ReplicaPlan, ...]
    context: int
    cache_ram: int
    cache_disk: int


def place(size: int, shape: ModelShape, machine: Machine, wishes: Wishes) -> Placement:
    if wishes.context and wishes.context > shape.trained_context:
        raise BadInput(
            f"the model was trained on at most {shape.trained_context:,} tokens",
            f"Use --context {shape.trained_context} or less.",
        )
    context = wishes.context or min(wishes.usual_context, shape.trained_context)
    while True:
        slot = max(1, context * shape.kv_bytes_per_token + shape.state_bytes)
        replicas = (_on_gpus if machine.gpus else _on_cpu)(size, slot, machine, wishes)
        if replicas:
            break
        if wishes.context or context <= _SHORTEST:
            raise _too_large(size, slot, machine, wishes)
        context //= 2

    in_use = 0 if machine.gpus else size + slot * sum(replica.slots for replica in replicas)
    most_ram = machine.shared_memory // len(replicas)
    # Half of what is free is left to the agents' containers.
    cache_ram = min(max(0, machine.memory - in_use) // 2 // len(replicas), most_ram * 3 // 4)
    if wishes.cache_ram is not None:
        cache_ram = min(wishes.cache_ram, most_ram)
    cache_disk = min(machine.disk // 2, _MOST_DISK)
    if wishes.cache_disk is not None:
        cache_disk = min(wishes.cache_disk, machine.disk)
    return Placement(tuple(replicas), context, cache_ram, cache_disk)


def _on_gpus(size: int, slot: int, machine: Machine, wishes: Wishes) -> list[ReplicaPlan]:
    """One replica for each smallest group that holds the model."""
    gpus = sorted(machine.gpus, key=lambda gpu: (-gpu.memory_free // GIB, gpu.index))
    groups: list[tuple[list[Gpu], int]] = []
    group: list[Gpu] = []
    for gpu in gpus:
        group.append(gpu)
        room = sum(member.memory_free - _GPU_OVERHEAD for member in group) - size
        if room >= slot * (wishes.slots or 1):
            groups.append((group, room // slot))
            group = []
    if wishes.replicas and 0 < len(groups) < wishes.replicas:
        raise BadInput(
            f"these GPUs hold only {plural(len(groups), 'replica')} of the model",
            "Lower --replicas, or leave it out.",
        )
    groups = groups[: wishes.replicas or wishes.agents]
    even = math.ceil(wishes.agents / max(1, len(groups)))
    return [
        ReplicaPlan(
            gpus=tuple(gpu.uuid for gpu in group),
            devices="GPU " + "+".join(str(gpu.index) for gpu in group),
            slots=wishes.slots or min(fitting, even, _GPU_SLOTS, limits.SLOTS),
        )
        for group, fitting in groups
    ]


def _on_cpu(size: int, slot: int, machine: Machine, wishes: Wishes) -> list[ReplicaPlan]:
    count = wishes.replicas or 1
    fitting = (machine.memory - size - count * _CPU_OVERHEAD) // (count * slot)
    if fitting < (wishes.slots or 1):
        return []
    slots = wishes.slots or min(max(1, fitting // 2), math.ceil(wishes.agents / count), _CPU_SLOTS)
    # llama.cpp's own choice, the physical cores, ignores a limit on which cores it may use.
    threads = max(1, machine.cores // count)
    return [ReplicaPlan(gpus=(), devices="the CPU", slots=slots, threads=threads)] * count


def _too_large(size: int, slot: int, machine: Machine, wishes: Wishes) -> BadInput:
    slots = wishes.slots or 1
    free = sum(gpu.memory_free for gpu in machine.gpus) or machine.memory
    return BadInput(
        f"the model with {plural(slots, 'slot')} needs over {format_size(size + slots * slot)}; "
        f"{'the GPUs have' if machine.gpus else 'there is'} {format_size(free)} free",
        "Lower --slots or --context, or choose a smaller model from `pat model list`.",
    )
