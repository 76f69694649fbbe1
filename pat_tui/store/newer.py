"""Refusing a run or sweep that a newer version of pat has stored."""

from pathlib import Path

from pydantic import ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.text import one_line

_UNKNOWN_KEY = ("extra_forbidden", "unexpected_keyword_argument")
_UNKNOWN_CHOICE = ("literal_error", "enum", "union_tag_invalid")


def refuse_newer_format(folder: Path, kind: str, version: int, newest: int) -> None:
    if version > newest:
        cause = f"{folder} is in {kind} format {version}; this pat reads up to {newest}"
        raise _newer(cause, kind)


def refuse_newer_settings(folder: Path, kind: str, error: ValidationError) -> None:
    """Raises if `error` is about an unknown setting: ignoring one would change the experiment."""
    for fault in error.errors():
        if fault["type"] in (*_UNKNOWN_KEY, *_UNKNOWN_CHOICE):
            name = one_line(".".join(map(str, fault["loc"])), 100)
            raise _newer(f"{folder} has a setting that this pat does not know: {name}", kind)


def _newer(cause: str, kind: str) -> BadInput:
    return BadInput(cause, f"Upgrade pat. The {kind} has not been touched.")
