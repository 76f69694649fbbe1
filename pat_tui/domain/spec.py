"""A run's exact settings, as stored with it."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from pat_tui.domain.budget import Budget
from pat_tui.domain.model import Sampling
from pat_tui.domain.settings import Settings
from pat_tui.domain.shape import ModelShape
from pat_tui.domain.task import Task
from pat_tui.domain.units import plural
from pat_tui.domain.verdict import Direction


class ModelSpec(Settings):
    """`hash` is the SHA-256 of the weights. It is None for a server that pat did not start."""

    name: str
    hash: str | None
    context: int
    reply_tokens: int
    sampling: Sampling


class ReplicaPlan(Settings):
    """`gpus` are UUIDs, and `devices` says the same for people."""

    gpus: tuple[str, ...]
    devices: str
    slots: int
    threads: int | None = None


class LocalServing(Settings):
    """`cache_ram` is for each replica, and `cache_disk` for all together."""

    kind: Literal["local"] = "local"
    program: Path
    version: str
    weights: Path
    shape: ModelShape
    replicas: tuple[ReplicaPlan, ...]
    cache_ram: int
    cache_disk: int
    timeout: float


class RemoteServing(Settings):
    """`listed` is what the server's own list called the model, if it has one."""

    kind: Literal["remote"] = "remote"
    url: str
    listed: str | None = None
    slots: int
    timeout: float


class RunSpec(Settings):
    pat_version: str
    task: Task
    task_hash: str
    prompts_hash: str
    agents: int
    team_size: int
    seed: int
    label: str | None
    budget: Budget
    wall_time: float | None = None
    model: ModelSpec
    serving: Annotated[LocalServing | RemoteServing, Field(discriminator="kind")]

    @property
    def direction(self) -> Direction:
        return self.task.settings.score.direction

    @property
    def lineup(self) -> str:
        if self.team_size == 1:
            return plural(self.agents, "solo agent")
        return f"{plural(self.agents // self.team_size, 'team')} of {self.team_size}"
