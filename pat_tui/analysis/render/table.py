"""A table of text, before it is laid out for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass

NONE = "-"


@dataclass(frozen=True)
class ReportTable:
    """If `rows` are a selection, `all_rows` has them among the rest."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    all_rows: Sequence[Sequence[str]] = ()
