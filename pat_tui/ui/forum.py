"""The titles in the selected team's forum, newest first."""

from collections.abc import Sequence

from textual.content import Content

from pat_tui.domain import limits
from pat_tui.domain.forum import Heading
from pat_tui.domain.text import one_line
from pat_tui.ui import cells
from pat_tui.ui.table import Column, Table


def _title(heading: Heading, _: int) -> Content:
    reply = "" if heading.reply_to is None else f"↳{heading.reply_to} "
    return Content.assemble((reply, "$accent"), one_line(heading.title, limits.POST_TITLE))


_COLUMNS: list[Column[Heading]] = [
    Column("#", 4, lambda heading, _: cells.quiet(str(heading.id)), right=True),
    Column("by", 5, lambda heading, _: Content.styled(heading.author, "$secondary")),
    Column("score", 7, lambda heading, width: cells.score(heading.score, width)),
    Column("title", 8, _title, grows=True),
]


class Forum(Table[Heading]):
    BORDER_TITLE = "Forum"

    def __init__(self) -> None:
        super().__init__(_COLUMNS, key=lambda heading: heading.id, empty="No posts yet.")
        self._team: str | None = None

    def show(self, team: str, headings: Sequence[Heading], *, being_read: bool) -> None:
        """The cursor keeps to the newest post, but never takes one away from its reader."""
        if team != self._team:
            self._team = team
            self.border_title = Content(f"Forum of {team}")
            self.set_rows(())  # every team numbers its posts from 1
        self.set_rows(headings[::-1], hold_top=not being_read)
