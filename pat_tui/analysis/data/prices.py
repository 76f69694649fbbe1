"""What GPU time and tokens cost: the user's prices, those stored with a run, or the paper's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import Field, ValidationError

from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import cost
from pat_tui.domain.settings import Settings
from pat_tui.domain.text import one_line
from pat_tui.host.user_files import by_key, read_toml

PAPER_GPU_HOUR = 4.54
PAPER_MODELS = {
    "qwen3.8-27b": TokenPrices(0.25, 0.025, 2.5),
    "gpt-5.6-sol": TokenPrices(4.0, 0.4, 20.0),
}

_MOST = 1e9
_EXAMPLE = "docs/reports.md has an example."
_Price = Annotated[float, Field(ge=0, le=_MOST, strict=True)]
_S = TypeVar("_S", bound=Settings)


@dataclass(frozen=True)
class PriceInUse:
    """A GPU-hour's price, or a model's. `default` if it is the paper's, `stored` if a run's own."""

    default: bool
    gpu_hour: float | None = None
    model: str | None = None
    per_million_tokens: TokenPrices | None = None
    stored: bool = False


@dataclass(frozen=True)
class Prices:
    """The user's prices. `tokens` is for any model that is not among `models`.

    `stored` are the prices that runs were started with. They apply where the user gives none.
    """

    gpu_hour: float | None = None
    tokens: TokenPrices | None = None
    models: Mapping[str, TokenPrices] = field(default_factory=dict)
    stored: Mapping[str, TokenPrices] = field(default_factory=dict)

    def for_gpus(self) -> PriceInUse:
        default = self.gpu_hour is None
        return PriceInUse(default, gpu_hour=PAPER_GPU_HOUR if default else self.gpu_hour)

    def for_model(self, model: str) -> PriceInUse:
        if own := self.given_for(model):
            return PriceInUse(False, model=model, per_million_tokens=own)
        if stored := self.stored.get(model):
            return PriceInUse(False, model=model, per_million_tokens=stored, stored=True)
        return PriceInUse(True, model=model, per_million_tokens=_look_up(PAPER_MODELS, model))

    def given_for(self, model: str) -> TokenPrices | None:
        return _look_up(self.models, model) or self.tokens

    def of_gpu_time(self, seconds: float) -> float:
        return seconds / 3600 * (self.for_gpus().gpu_hour or 0.0)

    def of_tokens(self, model: str, usage: Usage) -> float | None:
        rates = self.for_model(model).per_million_tokens
        return cost(rates, usage) if rates else None

    def unused(self, models: Collection[str]) -> list[str]:
        """The names that match none of these models, and so may be misspelt."""
        priced = self.models.items()
        return [n for n, rates in priced if not any(_look_up({n: rates}, m) for m in models)]


class _TokenPricesTable(Settings):
    input: _Price
    cached: _Price | None = None
    output: _Price


class _PricesFile(Settings):
    gpu_hour: _Price | None = None
    input: _Price | None = None
    cached: _Price | None = None
    output: _Price | None = None
    models: dict[str, object] = Field(default_factory=dict)


def read_prices(path: Path) -> Prices:
    syntax = f"Write key = value, with a decimal point and no unit: gpu_hour = 4.54. {_EXAMPLE}"
    if not (document := read_toml(path, syntax, exported=True)):
        raise BadInput(f"{path} gives no prices", _EXAMPLE)
    file = _validated(_PricesFile, document, str(path))
    models = {
        name: _token_prices(table, f'[models."{one_line(name, 60)}"] of {path}')
        for name, table in by_key(file.models, f"[models] of {path}", str.lower).items()
    }
    default = file.model_dump(exclude={"gpu_hour", "models"}, exclude_none=True)
    return Prices(file.gpu_hour, _token_prices(default, str(path)) if default else None, models)


def _look_up(models: Mapping[str, TokenPrices], model: str) -> TokenPrices | None:
    """In any letter case, and with or without an owner before the name, as in Qwen/Qwen3.8-27B."""
    known = {name.lower(): rates for name, rates in models.items()}
    return known.get(model.lower()) or known.get(model.lower().rpartition("/")[2])


def _token_prices(table: object, where: str) -> TokenPrices:
    own = _validated(_TokenPricesTable, table, where)
    return TokenPrices(own.input, own.input if own.cached is None else own.cached, own.output)


def _validated(kind: type[_S], table: object, where: str) -> _S:
    try:
        return kind.model_validate(by_key(table, where) if isinstance(table, dict) else table)
    except ValidationError as error:
        # A misspelt key also counts as a missing one, and the spelling is what to fix.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key, value = "".join(map(str, first["loc"])), first["input"]
    name = f"{one_line(key, 60)} in {where}" if key else where
    if first["type"] == "extra_forbidden":
        # TOML takes the dot in [models.qwen3.8-27b] for the start of an inner table.
        dotted = isinstance(value, dict) and kind is _TokenPricesTable
        fix = "Put the model's whole name in quotes." if dotted else suggest(key, kind.model_fields)
        raise BadInput(f"unknown key {name}", fix)
    if first["type"] == "missing":
        raise BadInput(f"{where} has no {key} price", "Add it, in dollars a million tokens.")
    if first["type"] in ("model_type", "dict_type"):
        raise BadInput(f"{name} should be a table", _EXAMPLE)
    fix = f"Write a number of dollars from 0 to {_MOST:,.0f}, with no quotes or unit."
    raise BadInput(f"{name} is {one_line(repr(value), 40)}, which is not a price", fix)
