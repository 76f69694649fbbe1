"""A forum's posts as threads, or the posts that a search found."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain import limits
from pat_tui.domain.experiment.forum import OPERATOR
from pat_tui.domain.text import one_line
from pat_tui.store.queries.posts import Listing
from pat_tui.store.seen import Seen
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table

_DEEPEST = 4  # replies further down than this are indented no more


@dataclass(frozen=True)
class Row:
    post: Listing
    depth: int = 0

    @property
    def key(self) -> tuple[str, int]:
        return self.post.team, self.post.heading.id


def in_threads(posts: Sequence[Listing]) -> list[Row]:
    """Each post above its replies, and the thread that was last added to first.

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
    stack = [Row(post) for post in sorted(replies[None], key=lambda p: latest[p.heading.id])]
    while stack:  # not by recursion: a chain of replies can be thousands long
        rows.append(row := stack.pop())
        stack += (Row(post, row.depth + 1) for post in reversed(replies.get(row.key[1], ())))
    return rows


class Threads(Table[Row]):
    def __init__(self, seen: Seen) -> None:
        super().__init__((), key=lambda row: row.key)
        self._seen = seen
        self._reads: Mapping[int, int] = {}

    def show_forum(self, rows: Sequence[Row], reads: Mapping[int, int]) -> None:
        changed = {number for number, _ in reads.items() - self._reads.items()}
        self._reads = reads
        count: Column[Row] = Column("reads", 5, self._read_count, right=True, needs=52)
        self._show(rows, [*self._columns(), count], "No posts yet.")
        top = self.scroll_offset.y
        for index, row in enumerate(rows[top : top + self.page], top):
            if row.key[1] in changed:
                self.refresh_line(index + 1)

    def show_found(self, posts: Sequence[Listing]) -> None:
        mark, *rest = self._columns()
        team: Column[Row] = Column("team", 4, lambda row, _: Content.styled(row.post.team, "bold"))
        self._show([Row(post) for post in posts], [mark, team, *rest], "No post has these words.")

    def next_unread(self) -> int | None:
        """Its place among the rows, looking on from the cursor and then from the top."""
        places = (*range(self.cursor + 1, len(self.rows)), *range(self.cursor))
        return next((place for place in places if not self._seen.has(*self.rows[place].key)), None)

    def _show(self, rows: Sequence[Row], columns: Sequence[Column[Row]], empty: str) -> None:
        if empty != self.empty:
            self.columns, self.empty = columns, empty
            self.refresh()
        self.set_rows(rows)

    def _columns(self) -> list[Column[Row]]:
        return [
            Column("", 1, self._mark),
            Column("#", 4, lambda row, _: cells.quiet(str(row.post.heading.id)), right=True),
            Column("title", 8, self._title, grows=True),
            Column("by", 5, _author),
            Column("score", 7, lambda row, width: cells.score(row.post.heading.score, width)),
            Column("time", cells.CLOCK_WIDTH, lambda row, _: cells.clock(row.post.at), needs=76),
        ]

    def _mark(self, row: Row, _: int) -> Content:
        return Content.styled("" if self._seen.has(*row.key) else "●", "$accent")

    def _title(self, row: Row, _: int) -> Content:
        branch = "  " * (min(row.depth, _DEEPEST) - 1) + "└ " if row.depth else ""
        title = one_line(row.post.heading.title, limits.POST_TITLE)
        style = "" if self._seen.has(*row.key) else "bold"
        return Content.assemble((branch, "$quiet"), (title, style))

    def _read_count(self, row: Row, _: int) -> str:
        reads = self._reads.get(row.post.heading.id)
        return cells.count(reads) if reads else ""


def _author(row: Row, _: int) -> Content:
    author = row.post.heading.author
    return Content.styled("you", "bold $accent") if author == OPERATOR else cells.name(author)
