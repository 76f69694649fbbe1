"""Model presets, and the choice of one for a machine."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from pat_tui.domain.inference.reasoning import BUDGET_MESSAGE
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.limits import MIN_CONTEXT
from pat_tui.domain.settings import Seconds, Settings, Size

DEFAULT_CONTEXT = 32_768
DEFAULT_REPLY_TOKENS = 16_384

Api = Literal["chat", "responses"]  # OpenAI's Chat Completions, or its Responses
_Context = Annotated[int, Field(ge=MIN_CONTEXT, le=10**8)]
_Price = Annotated[float, Field(ge=0, le=1e9, strict=True)]
_SENTENCE = StringConstraints(strip_whitespace=True, min_length=1, max_length=500)


class Sampling(Settings):
    """None leaves a setting to the server."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    reasoning_effort: str | None = None


class Source(Settings):
    """A GGUF file in a Hugging Face repository, or with no `file`, safetensors to convert."""

    repo: str
    file: str | None = None
    revision: str = "main"


@dataclass(frozen=True)
class TokenPrices:
    """Dollars for a million tokens."""

    input: float
    cached: float
    output: float

    def __str__(self) -> str:
        return f"${self.input:g} / ${self.cached:g} / ${self.output:g}"


class PriceList(Settings):
    """`date` is a day on which these prices held, and `until` the last that is promised."""

    input: _Price
    cached: _Price | None = None
    output: _Price
    date: datetime.date | None = None
    until: datetime.date | None = None

    def lapsed(self, today: datetime.date) -> bool:
        return self.until is not None and self.until < today

    @property
    def rates(self) -> TokenPrices:
        cached = self.input if self.cached is None else self.cached
        return TokenPrices(self.input, cached, self.output)


class Host(Settings):
    """`url` is as for --server. `model` is the server's name for it, if not the preset's."""

    url: str
    model: str | None = None
    api: Api = "chat"
    timeout: Seconds | None = None


class _AnyPreset(Settings):
    name: str
    description: str = ""
    reply_tokens: Annotated[int, Field(gt=0)] = DEFAULT_REPLY_TOKENS
    reasoning_tokens: Annotated[int, Field(ge=0, strict=True)] | None = None
    reasoning_message: Annotated[str, _SENTENCE] = BUDGET_MESSAGE
    sampling: Sampling = Sampling()
    prices: PriceList | None = None

    @field_validator("reasoning_tokens")
    @classmethod
    def _leaves_room(cls, tokens: int | None, known: ValidationInfo) -> int | None:
        most = known.data.get("reply_tokens")
        if tokens and most and tokens >= most:
            raise ValueError(f"should be under reply_tokens, {most:,}, to leave room to act")
        return tokens


class Preset(_AnyPreset):
    """Weights that pat serves itself. With a `shape`, they can be placed before a download.

    `template` is a file that replaces the model's own chat template. One that is `slow_on_cpu`
    runs there when it is named, but is never offered.
    """

    source: Source
    size: Size
    memory: Size
    context: _Context
    needs_gpu: bool = False
    slow_on_cpu: bool = False
    template: Path | None = None
    shape: ModelShape | None = None


class HostedPreset(_AnyPreset):
    server: Host
    context: _Context | None = None


def best_preset(presets: Sequence[Preset], gpu_memory: int, host_memory: int) -> Preset:
    """The preset that makes use of the most of the free memory, or else the smallest."""
    memory = gpu_memory or host_memory
    by_need = sorted(presets, key=lambda preset: (preset.memory, preset.size))
    suited = [p for p in by_need if gpu_memory or not (p.needs_gpu or p.slow_on_cpu)]
    return next((preset for preset in reversed(suited) if preset.memory <= memory), by_need[0])
