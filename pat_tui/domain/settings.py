"""The base class and field types of what is read from a user's file or stored with a run."""

from collections.abc import Callable
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, WrapValidator

from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB, parse_duration, parse_size


class Settings(BaseModel):
    """An immutable model that refuses unknown keys, and numbers that are not finite."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def from_text(parse: Callable[[str], object]) -> BeforeValidator:
    """A validator that parses strings and leaves other values to the field's own type."""
    return BeforeValidator(lambda value: parse(value) if isinstance(value, str) else value)


def expected(what: str) -> WrapValidator:
    """Replaces pydantic's message for the constraints before it with "VALUE is not `what`"."""

    def check(value: object, validate: Callable[[object], object]) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"{one_line(repr(value), 80)} is not {what}") from None

    return WrapValidator(check)


Seconds = Annotated[float, Field(gt=0, le=365 * 86400, strict=True), from_text(parse_duration)]
Size = Annotated[
    int,
    Field(ge=MIB, le=2**50),
    from_text(parse_size),
    expected('a size from 1 MiB to 1 PiB; give a size with its unit, such as "2GiB"'),
]
