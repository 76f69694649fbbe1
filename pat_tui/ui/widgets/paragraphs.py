"""Untrusted text as paragraphs. Code is highlighted, and nothing else is interpreted."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content
from textual.highlight import highlight

from pat_tui.domain.text import plain, well_formed

_LONGEST_HIGHLIGHTED = 8_000  # characters; lexing more would cause a noticeable wait
_FENCE = re.compile(
    r"^ {0,3}```+ *+([\w+#-]*)[ \r]*\n(.*?)(?:^ {0,3}```+[ \r]*$\n?|\Z)", re.M | re.S
)
_CODE_GUTTER = Content.styled("▏ ", "$quiet")


class Paragraph(NamedTuple):
    """One line of text, however long. Each row that it wraps to starts with the `gutter`."""

    text: Content = Content()
    gutter: Content = Content()


def wrap(paragraphs: Iterable[Paragraph], width: int) -> list[Content]:
    rows = []
    for text, gutter in paragraphs:
        room = max(2, width - gutter.cell_length)
        wrapped = [text] if text.cell_length <= room else text.wrap(room)
        rows += [gutter + row for row in wrapped] if gutter else wrapped
    return rows


def escape(text: str) -> str:
    """Spells out control characters, and replaces tabs and lone surrogates."""
    return plain(well_formed(text)).expandtabs(4)


def verbatim(text: str, style: str = "") -> list[Paragraph]:
    return [Paragraph(Content.styled(line, style)) for line in escape(text).splitlines()]


def code(text: str, language: str = "") -> list[Paragraph]:
    """`language` is a name or a file extension. An unknown one gets no colours."""
    source = escape(text).removesuffix("\n")
    if language and len(source) <= _LONGEST_HIGHLIGHTED:
        lines = highlight(source, language=language).split(allow_blank=True)
    else:
        lines = [Content(line) for line in source.split("\n")]
    return [Paragraph(line, _CODE_GUTTER) for line in lines]


def with_code(text: str) -> list[Paragraph]:
    """Text that may hold fenced blocks of code, as in Markdown."""
    paragraphs, start = [], 0
    for fence in _FENCE.finditer(text):
        paragraphs += verbatim(text[start : fence.start()]) + code(fence[2], fence[1].lower())
        start = fence.end()
    return paragraphs + verbatim(text[start:])
