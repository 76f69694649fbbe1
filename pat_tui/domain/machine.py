"""Readings of the workstation."""

from dataclasses import dataclass

from pat_tui.domain.inference.chat import Usage


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    name: str
    percent: float | None
    memory_used: int
    memory_total: int

    @property
    def memory_free(self) -> int:
        return self.memory_total - self.memory_used


@dataclass(frozen=True)
class ReplicaSample:
    """`gpus` are UUIDs. One that is down has no slots. `usage` is since its engine began.

    `pending_tokens` are those of replies that have not ended, and so are not yet in `usage`.
    """

    number: int
    gpus: tuple[str, ...]
    slots: int
    busy: int
    usage: Usage
    pending_tokens: int = 0


@dataclass(frozen=True)
class ServingSample:
    """`waiting` counts agents, and the other two the bytes of parked contexts."""

    replicas: tuple[ReplicaSample, ...] = ()
    waiting: int = 0
    parked_memory: int = 0
    parked_disk: int = 0


@dataclass(frozen=True)
class MachineSample:
    cpu_percent: float
    memory_used: int
    memory_total: int
    gpus: tuple[Gpu, ...]
    serving: ServingSample = ServingSample()
    at: float = 0.0
