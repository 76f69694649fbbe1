"""A table of posts: one forum in threads, or the results of a search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from textual.content import Content

from pat_tui.domain import limits
from pat_tui.domain.experiment.forum import OPERATOR
from pat_tui.domain.experiment.status import TeamStatus
from pat_tui.domain.text import one_line
from pat_tui.store.queries.posts import Listing
from pat_tui.store.reader import Reader
from pat_tui.store.seen import Seen
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.table import Column, Table

_MAX_INDENT = 4


class PostRow(NamedTuple):
    post: Listing
    depth: int = 0

    @property
    def key(self) -> tuple[str, int]:
        return self.post.team, self.post.heading.id


def in_threads(posts: Sequence[Listing]) -> list[PostRow]:
    """Puts each post above its replies, and the thread with the newest post first.

    `posts` are a whole forum, oldest first, so a post always comes before its replies.
    """
    replies: dict[int | None, list[Listing]] = defaultdict(list)
    root_of: dict[int | None, int] = {}
    latest: dict[int, int] = {}
    for post in posts:
        number, parent = post.heading.id, post.heading.reply_to
        replies[parent].append(post)
        root_of[number] = root_of.get(parent, number)
        latest[root_of[number]] = number
    rows = []
    stack = [PostRow(post) for post in sorted(replies[None], key=lambda p: latest[p.heading.id])]
    while stack:  # not by recursion: a chain of replies can be thousands long
        rows.append(row := stack.pop())
        stack += (PostRow(post, row.depth + 1) for post in reversed(replies.get(row.key[1], ())))
    return rows


class LoadedForum:
    """One team's posts and how often each was read. `update` reads only what has changed."""

    def __init__(self, team: str) -> None:
        self.team = team
        self.posts: list[Listing] = []
        self.rows: list[PostRow] = []
        self.reads: dict[int, int] = {}

    def update(self, reader: Reader, team: TeamStatus) -> None:
        if len(self.posts) < team.posts:
            self.posts += reader.listings(team.id, len(self.posts))
            self.rows = in_threads(self.posts)
        if sum(self.reads.values()) < team.reads:
            self.reads = reader.read_counts(team.id)


class PostTable(Table[PostRow]):
    def __init__(self, seen: Seen) -> None:
        super().__init__((), lambda row: row.key)
        self._seen = seen
        self._reads: Mapping[int, int] = {}
        mark = Column("", 1, self._unread_mark)
        team: Column[PostRow] = Column("team", 4, lambda row, _: styled.bold(row.post.team))
        reads = Column("reads", 5, self._read_count, right=True, needs=52)
        shared: list[Column[PostRow]] = [
            Column("#", 4, lambda row, _: styled.quiet(str(row.post.heading.id)), right=True),
            Column("title", 8, self._title, grows=True),
            Column("by", 5, _author),
            Column("score", 7, lambda row, width: styled.score(row.post.heading.score, width)),
            Column("time", styled.CLOCK_WIDTH, lambda row, _: styled.clock(row.post.at), needs=76),
        ]
        self._forum_columns, self._search_columns = [mark, *shared, reads], [mark, team, *shared]

    def show_forum(self, forum: LoadedForum) -> None:
        changed = {number for number, _ in forum.reads.items() - self._reads.items()}
        self._reads = forum.reads
        self._show(forum.rows, self._forum_columns, "No posts yet.")
        self.label(f"Forum of {forum.team}")
        top = self.scroll_offset.y
        for index, row in enumerate(forum.rows[top : top + self.page_size], top):
            if row.post.heading.id in changed:
                self.refresh_row(index)

    def show_results(self, posts: Sequence[Listing]) -> None:
        self.cursor_key = None
        self._show(
            [PostRow(post) for post in posts], self._search_columns, "No post has these words."
        )

    def next_unread(self) -> int | None:
        """The index of the first unread row after the cursor, wrapping round to the top."""
        indexes = (*range(self.cursor + 1, len(self.rows)), *range(self.cursor))
        return next((index for index in indexes if not self._seen.has(*self.rows[index].key)), None)

    def _show(self, rows: list[PostRow], columns: list[Column[PostRow]], empty: str) -> None:
        if columns is not self.columns:
            self.columns, self.empty = columns, empty
            self.refresh()
        self.set_rows(rows)

    def _unread_mark(self, row: PostRow, _: int) -> Content:
        return Content.styled("" if self._seen.has(*row.key) else "●", "$accent")

    def _title(self, row: PostRow, _: int) -> Content:
        branch = "  " * (min(row.depth, _MAX_INDENT) - 1) + "└ " if row.depth else ""
        title = one_line(row.post.heading.title, limits.POST_TITLE)
        style = "" if self._seen.has(*row.key) else "bold"
        return Content.assemble((branch, "$quiet"), (title, style))

    def _read_count(self, row: PostRow, _: int) -> str:
        reads = self._reads.get(row.post.heading.id)
        return styled.count(reads) if reads else ""


def _author(row: PostRow, _: int) -> Content:
    author = row.post.heading.author
    return styled.bold("you", "$accent") if author == OPERATOR else styled.name(author)
