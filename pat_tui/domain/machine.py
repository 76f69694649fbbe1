"""Readings of the workstation."""

from dataclasses import dataclass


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
class MachineSample:
    cpu_percent: float
    memory_used: int
    memory_total: int
    gpus: tuple[Gpu, ...]
