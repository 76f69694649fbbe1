"""An agent's words as paragraphs. Code is coloured; nothing else in them is interpreted."""

import re

from textual.content import Content
from textual.highlight import highlight

from pat_tui.domain.text import plain, well_formed
from pat_tui.ui.widgets.page import Paragraph

_LONGEST_COLOURED = 8_000  # characters; lexing more would be a wait that one can feel
_FENCE = re.compile(
    r"^ {0,3}```+ *+([\w+#-]*)[ \r]*\n(.*?)(?:^ {0,3}```+[ \r]*$\n?|\Z)", re.M | re.S
)
_CODE_GUTTER = Content.styled("▏ ", "$quiet")


def inert(text: str) -> str:
    return plain(well_formed(text)).expandtabs(4)


def verbatim(text: str, style: str = "") -> list[Paragraph]:
    return [Paragraph(Content.styled(line, style)) for line in inert(text).splitlines()]


def code(text: str, language: str = "") -> list[Paragraph]:
    """`language` is a name or a file extension. An unknown one gets no colours."""
    source = inert(text).removesuffix("\n")
    if language and len(source) <= _LONGEST_COLOURED:
        lines = highlight(source, language=language).split(allow_blank=True)
    else:
        lines = [Content(line) for line in source.split("\n")]
    return [Paragraph(line, _CODE_GUTTER) for line in lines]


def with_code(text: str) -> list[Paragraph]:
    """Text with fenced blocks of code, as in Markdown."""
    paragraphs, start = [], 0
    for fence in _FENCE.finditer(text):
        paragraphs += verbatim(text[start : fence.start()]) + code(fence[2], fence[1].lower())
        start = fence.end()
    return paragraphs + verbatim(text[start:])
