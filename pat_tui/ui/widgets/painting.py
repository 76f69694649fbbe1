"""From styled text to what the terminal shows, remembering what has been painted before."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from rich.segment import Segment
from textual.content import Content, Span
from textual.css.stylesheet import Stylesheet
from textual.strip import Strip
from textual.style import Style

_LINES, _PIECES = 384, 1024  # a screen of each view


class Piece(NamedTuple):
    """Text that is cut or padded to `width`. Unlike Content, it is a key that minds styles."""

    text: str
    spans: tuple[Span, ...]
    width: int
    right: bool = False


class Line(NamedTuple):
    """With no `style`, it has its pane's."""

    pieces: tuple[Piece, ...]
    style: Style | None = None


def piece(content: Content | str, width: int, right: bool = False) -> Piece:
    if isinstance(content, str):
        return Piece(content, (), width, right)
    return Piece(content.plain, tuple(content.spans), width, right)


class Painter:
    def __init__(self, parse: Callable[[str | Style], Style]) -> None:
        self._parse = parse
        self._inner = lru_cache(_LINES)(self._fitted)
        self._piece = lru_cache(_PIECES)(self._segments)

    def paint(self, lines: Iterable[Line], base: Style, frame: Strip, inside: range) -> list[Strip]:
        """`frame` is an empty row, of which the columns `inside` take the text."""
        left, right = list(frame.crop(0, inside.start)), list(frame.crop(inside.stop))
        inners = (self._inner(line.pieces, line.style or base, len(inside)) for line in lines)
        return [Strip(left + inner + right, frame.cell_length) for inner in inners]

    def _fitted(self, pieces: Sequence[Piece], base: Style, width: int) -> list[Segment]:
        segments = [segment for each in pieces for segment in self._piece(each, base)]
        if (spare := width - sum(each.width for each in pieces)) > 0:
            segments.append(Segment(" " * spare, base.rich_style))
        merged = list(Segment.simplify(segments))
        return Segment.adjust_line_length(merged, width) if spare < 0 else merged

    def _segments(self, piece: Piece, base: Style) -> list[Segment]:
        content = Content(piece.text, list(piece.spans))
        if content.cell_length > piece.width:
            content = content.truncate(piece.width, ellipsis=True)
        parts = content.render(base, end="", parse_style=self._parse)
        segments = [Segment(text, style.rich_style) for text, style in parts if text]
        spare = piece.width - content.cell_length
        pad = [Segment(" " * spare, base.rich_style)] if spare > 0 else []
        return pad + segments if piece.right else segments + pad


@lru_cache(maxsize=1)
def painter_for(stylesheet: Stylesheet) -> Painter:
    """Panes share one, so that what it keeps has one small bound."""
    return Painter(stylesheet.parse_style)
