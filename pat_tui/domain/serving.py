"""The servers of a run, as stored with it."""

from pathlib import Path
from typing import Literal

from pat_tui.domain.settings import Settings
from pat_tui.domain.shape import ModelShape

Make = Literal["vLLM", "SGLang", "Ollama", "llama-server", "DeepSeek", "OpenAI", "other"]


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
    """`url` has commas between replicas, and `slots` is the most for each.

    `listed` is what the server's own list called the model, if it has one.
    """

    kind: Literal["remote"] = "remote"
    url: str
    listed: str | None = None
    make: Make = "other"
    slots: int
    timeout: float

    @property
    def urls(self) -> list[str]:
        return self.url.split(",")
