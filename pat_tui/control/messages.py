"""The control socket's messages: a Command as one line of JSON, and an Answer as another."""

from typing import Annotated

from pydantic import AfterValidator

from pat_tui.domain import limits
from pat_tui.domain.settings import Settings
from pat_tui.domain.units import format_size

TOO_LONG = f"a command has at most {format_size(limits.CONTROL_MESSAGE)}"
_SHOWN = 2000  # characters. An answer may quote the command, and must still fit a client's buffer.

_Brief = Annotated[
    str, AfterValidator(lambda text: text if len(text) <= _SHOWN else text[: _SHOWN - 1] + "…")
]


class Acknowledgement(Settings):
    accepted: bool
    text: _Brief
    fix: _Brief = ""
