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
    """Where one llama-server process runs, and how much it holds."""

    gpus: tuple[str, ...]  # UUIDs
    devices: str  # the same, as shown to the user
    slots: int  # replies that it generates at once
    spare_slots: int = 0  # these only keep contexts while their agents run commands
    kv_tokens: int | None = None  # the size of the KV cache, which all slots share
    layers: tuple[int, ...] = ()  # a count for each GPU
    threads: int | None = None

    @property
    def sequences(self) -> int:
        return self.slots + self.spare_slots

    def pool(self, context: int) -> int:
        """The KV cache's tokens. A plan stored with no `kv_tokens` has a context for each slot."""
        return self.kv_tokens or self.slots * context

    def half_full_slots(self, context: int) -> int:
        """How many agents can generate at once with their contexts half full."""
        return min(self.slots, 2 * self.pool(context) // context)


class LocalServing(Settings):
    """The llama-server processes that pat starts itself."""

    kind: Literal["local"] = "local"
    program: Path
    version: str
    weights: Path
    shape: ModelShape
    replicas: tuple[ReplicaPlan, ...]
    kv_type: KvType = "f16"
    split_mode: SplitMode = "layer"
    speculation: Speculation = "none"
    tokens_per_second: float | None = None  # as `pat tune` measured it, if it has
    cache_ram: int  # bytes for each replica
    cache_disk: int  # bytes for all replicas together
    timeout: float


class RemoteServing(Settings):
    """A model server that pat connects to, but did not start."""

    kind: Literal["remote"] = "remote"
    url: str  # with commas between replicas
    listed: str | None = None  # the model's name in the server's own list, if it has one
    make: Provider = "other"
    slots: int  # the most requests at once, for each replica
    kv_tokens: int | None = None  # what each replica says that its KV cache holds
    timeout: float

    @property
    def urls(self) -> list[str]:
        return self.url.split(",")
