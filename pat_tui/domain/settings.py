"""The base of every value that is read from a user's file or stored with a run."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pat_tui.domain.units import MIB, parse_duration, parse_size


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """A validator that parses strings and leaves other values to the field's own type."""
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def _size(value: object) -> object:
    size = parse_size(value) if isinstance(value, str) else value
    if isinstance(size, int | float) and size < MIB:
        raise ValueError(f'{value!r} is under 1 MiB; give a size with its unit, such as "2GiB"')
    return size


Seconds = Annotated[float, Field(gt=0, le=365 * 86400, strict=True), from_text(parse_duration)]
Size = Annotated[int, Field(le=2**50), BeforeValidator(_size)]
