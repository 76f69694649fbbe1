"""Turns styled text into terminal segments. All panes share its two bounded caches."""

from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from textual.content import Content, Span
from textual.css.stylesheet import Stylesheet
from textual.style import Style

_CACHED_LINES, _CACHED_PIECES = 384, 1024  # enough for a screenful of each view


class Piece(NamedTuple):
    """Text to cut or pad to `width`. Content cannot be a cache key: its `==` ignores styles."""

    text: str
    spans: tuple[Span, ...]
    width: int
    right: bool = False


class PaneLine(NamedTuple):
    """One line of a pane. With no `style`, it takes the pane's."""

    pieces: tuple[Piece, ...] = ()
    style: Style | None = None


def piece(content: Content | str, width: int, right: bool = False) -> Piece:
    if isinstance(content, str):
        return Piece(content, (), width, right)
    return Piece(content.plain, tuple(content.spans), width, right)


@lru_cache(_CACHED_LINES)
def paint(pieces: tuple[Piece, ...], base: Style, width: int, sheet: Stylesheet) -> list[Segment]:
    """The pieces side by side, cut or padded to `width`."""
    segments = [segment for each in pieces for segment in _paint_piece(each, base, sheet)]
    if (spare := width - sum(each.width for each in pieces)) > 0:
        segments.append(Segment(" " * spare, base.rich_style))
    merged = list(Segment.simplify(segments))
    return Segment.adjust_line_length(merged, width) if spare < 0 else merged


@lru_cache(_CACHED_PIECES)
def _paint_piece(piece: Piece, base: Style, sheet: Stylesheet) -> list[Segment]:
    content = Content(piece.text, list(piece.spans))
    if content.cell_length > piece.width:
        content = content.truncate(piece.width, ellipsis=True)
    parts = content.render(base, end="", parse_style=sheet.parse_style)
    segments = [Segment(text, style.rich_style) for text, style in parts if text]
    spare = piece.width - content.cell_length
    pad = [Segment(" " * spare, base.rich_style)] if spare > 0 else []
    return pad + segments if piece.right else segments + pad
