"""Model presets, and the choice of one for a machine."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from pat_tui.domain.settings import Settings, Size

MIN_CONTEXT = 1024
DEFAULT_CONTEXT = 32_768
DEFAULT_REPLY_TOKENS = 16_384


class Sampling(Settings):
    """None leaves a setting to the server."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None


class Source(Settings):
    """A GGUF file in a Hugging Face repository, or with no `file`, safetensors to convert."""

    repo: str
    file: str | None = None
    revision: str = "main"


class Preset(Settings):
    name: str
    description: str
    source: Source
    size: Size
    memory: Size
    context: Annotated[int, Field(ge=MIN_CONTEXT)]
    reply_tokens: int = DEFAULT_REPLY_TOKENS
    needs_gpu: bool = False
    sampling: Sampling = Sampling()


def best_preset(presets: Sequence[Preset], gpu_memory: int, host_memory: int) -> Preset:
    """The largest preset that fits in free memory, or else the smallest."""
    memory = gpu_memory or host_memory
    by_size = sorted(presets, key=lambda preset: preset.size)
    fitting = [p for p in by_size if p.memory <= memory and (gpu_memory or not p.needs_gpu)]
    return fitting[-1] if fitting else by_size[0]
