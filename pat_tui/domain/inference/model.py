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
from pat_tui.domain.settings import Seconds, Settings, Size, expected, from_text

DEFAULT_CONTEXT = 32_768
DEFAULT_REPLY_TOKENS = 16_384

Api = Literal["chat", "responses"]  # OpenAI's Chat Completions, or its Responses
_A_PRICE = "a number of dollars from 0 to 1e9, such as 2.5"
_Context = Annotated[int, Field(ge=MIN_CONTEXT, le=10**8)]
# These two are strict to refuse true and false, which pydantic would take for 1 and 0.
_Price = Annotated[float, Field(ge=0, le=1e9, strict=True), from_text(float), expected(_A_PRICE)]
_Tokens = Annotated[int, Field(ge=0, strict=True), from_text(int), expected("a count, 0 or more")]
_Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]


class Sampling(Settings):
    """Sampling settings. One that is None is left to the server."""

    temperature: Annotated[float, Field(ge=0)] | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    reasoning_effort: str | None = None


class Source(Settings):
    """Where a model's weights are on Hugging Face."""

    repo: str
    file: str | None = None  # a GGUF file, or None to convert the repository's safetensors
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
    """A preset's [prices] table, in dollars for a million tokens."""

    input: _Price
    cached: _Price | None = None
    output: _Price
    date: datetime.date | None = None  # a day on which these prices held
    until: datetime.date | None = None  # the last day for which they are promised

    def lapsed(self, today: datetime.date) -> bool:
        return self.until is not None and self.until < today

    @property
    def rates(self) -> TokenPrices:
        cached = self.input if self.cached is None else self.cached
        return TokenPrices(self.input, cached, self.output)


class ServerTable(Settings):
    """A hosted preset's [server] table."""

    url: str  # as for --server
    model: str | None = None  # the server's name for the model, if it is not the preset's
    api: Annotated[Api, from_text(str.lower)] = "chat"
    timeout: Seconds | None = None


class _BasePreset(Settings):
    name: str
    description: str = ""
    reply_tokens: Annotated[int, Field(gt=0)] = DEFAULT_REPLY_TOKENS
    reasoning_tokens: _Tokens | None = None
    reasoning_message: _Sentence = BUDGET_MESSAGE
    sampling: Sampling = Sampling()
    prices: PriceList | None = None

    @field_validator("reasoning_tokens")
    @classmethod
    def _leaves_room_to_act(cls, tokens: int | None, info: ValidationInfo) -> int | None:
        most = info.data.get("reply_tokens")
        if tokens and most and tokens >= most:
            raise ValueError(f"should be under reply_tokens, {most:,}, to leave room to act")
        return tokens


class Preset(_BasePreset):
    """A model that pat downloads and serves itself."""

    source: Source
    size: Size
    memory: Size
    context: _Context
    needs_gpu: bool = False
    slow_on_cpu: bool = False  # if so, it runs on a CPU only when the user names it
    template: Path | None = None  # a file that replaces the model's own chat template
    shape: ModelShape | None = None  # lets pat plan its memory before the download


class HostedPreset(_BasePreset):
    """A model behind a provider's API."""

    server: ServerTable
    context: _Context | None = None


def best_preset(presets: Sequence[Preset], gpu_memory: int, host_memory: int) -> Preset:
    """The largest preset that fits in the free memory, or else the smallest of all."""
    memory = gpu_memory or host_memory
    by_need = sorted(presets, key=lambda preset: (preset.memory, preset.size))
    suited = [p for p in by_need if gpu_memory or not (p.needs_gpu or p.slow_on_cpu)]
    return next((preset for preset in reversed(suited) if preset.memory <= memory), by_need[0])
