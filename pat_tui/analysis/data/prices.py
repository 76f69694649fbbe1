"""What GPU time and tokens cost: the user's prices, or else the paper's where they apply."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.model import TokenPrices
from pat_tui.domain.inference.money import cost
from pat_tui.domain.text import one_line
from pat_tui.host.user_files import by_key, option_key, read_toml

_MOST = 1e9
_TOKEN_KEYS = ("input", "cached", "output")
_EXAMPLE = "docs/reports.md has an example."


PAPER_GPU_HOUR = 4.54
PAPER_MODELS = {
    "qwen3.8-27b": TokenPrices(0.25, 0.025, 2.5),
    "gpt-5.6-sol": TokenPrices(4.0, 0.4, 20.0),
}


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
    """The user's. `tokens` is for any model that is not among `models`.

    `stored` are those that runs were started with. They apply where the user now gives none.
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
        return PriceInUse(True, model=model, per_million_tokens=_named(PAPER_MODELS, model))

    def given_for(self, model: str) -> TokenPrices | None:
        return _named(self.models, model) or self.tokens

    def of_gpu_time(self, seconds: float) -> float:
        return seconds / 3600 * (self.for_gpus().gpu_hour or 0.0)

    def of_tokens(self, model: str, usage: Usage) -> float | None:
        rates = self.for_model(model).per_million_tokens
        return cost(rates, usage) if rates else None

    def unused(self, models: Collection[str]) -> list[str]:
        """The names that match none of these models, and so may be misspelt."""
        return [
            name
            for name, rates in self.models.items()
            if not any(_named({name: rates}, model) for model in models)
        ]


def read_prices(path: Path) -> Prices:
    syntax = f"Write key = value, with a decimal point and no unit: gpu_hour = 4.54. {_EXAMPLE}"
    document = read_toml(path, syntax, exported=True)
    try:
        table = _table(document, "the file", ("gpu_hour", "models", *_TOKEN_KEYS))
        if not table:
            raise BadInput("it gives no prices", _EXAMPLE)
        models = {
            name: _token_prices(_table(rates, where, _TOKEN_KEYS), where)
            for name, rates in _table(table.get("models", {}), "models").items()
            for where in [f'[models."{one_line(name, 60)}"]']
        }
        return Prices(
            _price(table["gpu_hour"], "gpu_hour") if "gpu_hour" in table else None,
            _token_prices(table, "the file") if table.keys() & _TOKEN_KEYS else None,
            models,
        )
    except BadInput as error:
        raise BadInput(f"{path}: {error.cause}", error.fix) from None


def _named(models: Mapping[str, TokenPrices], model: str) -> TokenPrices | None:
    """Servers often put an owner before the name, as in Qwen/Qwen3.8-27B."""
    known = {name.lower(): rates for name, rates in models.items()}
    return known.get(model.lower()) or known.get(model.lower().rpartition("/")[2])


def _table(value: object, where: str, known: Collection[str] = ()) -> dict[str, object]:
    if not isinstance(value, dict):
        raise BadInput(f"{where} should be a table", _EXAMPLE)
    table = by_key(value, where, option_key if known else str.lower)
    for written, (key, inner) in zip(value, table.items(), strict=True):
        if known and key not in known:
            # TOML takes the dot in [models.qwen3.8-27b] for the start of an inner table.
            dotted = isinstance(inner, dict) and "models" not in known
            fix = "Put the model's whole name in quotes." if dotted else suggest(key, known)
            raise BadInput(f"unknown key {one_line(written, 60)} in {where}", fix)
    return table


def _token_prices(table: Mapping[str, object], where: str) -> TokenPrices:
    for key in ("input", "output"):
        if key not in table:
            raise BadInput(f"{where} has no {key} price", "Add it, in dollars a million tokens.")
    given = {"cached": table["input"], **table}
    return TokenPrices(*(_price(given[key], f"{key} in {where}") for key in _TOKEN_KEYS))


def _price(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MOST:
        raise BadInput(
            f"{name} is {one_line(repr(value), 40)}, which is not a price",
            f"Write a number of dollars from 0 to {_MOST:,.0f}, with no quotes or unit.",
        )
    return float(value)
