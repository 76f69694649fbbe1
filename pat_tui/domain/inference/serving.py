"""The servers of a run, as stored with it."""

from pathlib import Path
from typing import Literal

from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.settings import Settings

Provider = Literal["vLLM", "SGLang", "Ollama", "llama-server", "DeepSeek", "OpenAI", "other"]
# These are llama-server's own words.
SplitMode = Literal["layer", "tensor"]
Speculation = Literal["none", "ngram-mod", "draft-mtp"]


class ReplicaPlan(Settings):
    """`gpus` are UUIDs, and `devices` says the same for people.

    It generates up to `slots` replies at once. `spare_slots` only keep contexts while their agents
    run commands. All share a pool of `kv_tokens`. `layers` has a count for each GPU.
    """

    gpus: tuple[str, ...]
    devices: str
    slots: int
    spare_slots: int = 0
    kv_tokens: int | None = None
    layers: tuple[int, ...] = ()
    threads: int | None = None

    @property
    def sequences(self) -> int:
        return self.slots + self.spare_slots

    def pool(self, context: int) -> int:
        """A plan that was stored with no `kv_tokens` has a whole context for each slot."""
        return self.kv_tokens or self.slots * context

    def half_full_slots(self, context: int) -> int:
        """How many agents can generate at once with their contexts half full."""
        return min(self.slots, 2 * self.pool(context) // context)


class LocalServing(Settings):
    """`cache_ram` is for each replica, and `cache_disk` for all together.

    `tokens_per_second` is what `pat tune` measured for these servers, if it has.
    """

    kind: Literal["local"] = "local"
    program: Path
    version: str
    weights: Path
    shape: ModelShape
    replicas: tuple[ReplicaPlan, ...]
    kv_type: KvType = "f16"
    split_mode: SplitMode = "layer"
    speculation: Speculation = "none"
    tokens_per_second: float | None = None
    cache_ram: int
    cache_disk: int
    timeout: float


class RemoteServing(Settings):
    """`url` has commas between replicas, and `slots` is the most for each.

    `listed` is what the server's own list called the model, if it has one. `kv_tokens` is what
    each replica says that its KV cache holds.
    """

    kind: Literal["remote"] = "remote"
    url: str
    listed: str | None = None
    make: Provider = "other"
    slots: int
    kv_tokens: int | None = None
    timeout: float

    @property
    def urls(self) -> list[str]:
        return self.url.split(",")
