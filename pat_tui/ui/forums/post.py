"""One post in full, and who read it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from textual.content import Content

from pat_tui.domain import limits
from pat_tui.domain.experiment.forum import Post
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score
from pat_tui.domain.verdict import Direction
from pat_tui.store.queries.posts import PostRead
from pat_tui.ui.widgets import cells, prose
from pat_tui.ui.widgets.page import Paragraph
from pat_tui.ui.widgets.table import Column, Table

_MOST_MARKED = 50  # in each paragraph


def post_paragraphs(post: Post, words: Sequence[str]) -> list[Paragraph]:
    """With any of the `words` marked."""
    heading = post.heading
    standing = "" if heading.score is None else f", whose best was {format_score(heading.score)}"
    reply = "" if heading.reply_to is None else f", in reply to #{heading.reply_to}"
    paragraphs = [
        Paragraph(Content.styled(one_line(heading.title, limits.POST_TITLE), "bold")),
        Paragraph(cells.quiet("by ") + cells.name(heading.author) + cells.quiet(standing + reply)),
        Paragraph(),
        *prose.with_code(post.body),
    ]
    if not words:
        return paragraphs
    pattern = re.compile("|".join(map(re.escape, words)), re.IGNORECASE)
    mark = partial(Content.highlight_regex, style="reverse", maximum_highlights=_MOST_MARKED)
    return [replace(paragraph, text=mark(paragraph.text, pattern)) for paragraph in paragraphs]


class Readers(Table[PostRead]):
    """Each reader's scores around the reading. That one followed the other shows no cause."""

    def __init__(self, direction: Direction) -> None:
        columns: list[Column[PostRead]] = [
            Column("agent", 5, lambda reading, _: cells.name(reading.agent)),
            Column("at turn", 7, lambda reading, _: str(reading.turn), right=True, needs=50),
            Column("before", 7, lambda row, width: cells.score(row.before, width), grows=True),
            Column("next", 7, lambda r, width: cells.score(r.next, width), grows=True, needs=40),
            Column("best since", 10, partial(_since, direction), grows=True),
        ]
        super().__init__(columns, key=lambda reading: reading.agent, empty="No agent has read it.")
        self.label("Readers", "sequence, not cause")


def _since(direction: Direction, reading: PostRead, width: int) -> Content:
    gained = direction.beats(reading.since, reading.before)
    score = cells.score(reading.since, width - 2, "$success" if gained else "")
    return score + Content.styled(" ▲" if gained else "", "$success")
