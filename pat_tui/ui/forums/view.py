"""The teams, one team's threads or a search of them all, and the selected post."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid
from textual.content import Content
from textual.widgets import Input

from pat_tui.domain.experiment.status import TeamStatus
from pat_tui.domain.experiment.steering import Action
from pat_tui.domain.units import plural
from pat_tui.store.queries.posts import Listing
from pat_tui.store.reader import Reader
from pat_tui.store.seen import Seen
from pat_tui.ui.forums.post import Readers, post_paragraphs
from pat_tui.ui.forums.threads import Row, Threads, in_threads
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.run.view import View
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.page import Document, Paragraph
from pat_tui.ui.widgets.table import Column, Table

_MOST_FOUND = 500


@dataclass(frozen=True)
class _Team:
    id: str
    score: float | None
    unread: int


class Teams(Table[_Team]):
    def __init__(self) -> None:
        columns: list[Column[_Team]] = [
            Column("team", 4, lambda team, _: Content.styled(team.id, "bold")),
            Column("best", 6, lambda team, width: cells.score(team.score, width), grows=True),
            Column("new", 4, _unread, right=True),
        ]
        super().__init__(columns, key=lambda team: team.id)
        self.label("Teams")


def _unread(team: _Team, _: int) -> Content:
    return Content.styled(str(team.unread) if team.unread > 0 else "", "bold $accent")


@dataclass
class _Forum:
    """As much of one team's forum as has been read."""

    team: str
    posts: list[Listing] = field(default_factory=list)
    rows: Sequence[Row] = ()
    reads: Mapping[int, int] = field(default_factory=dict)

    def catch_up(self, reader: Reader, team: TeamStatus) -> None:
        if len(self.posts) < team.posts:
            self.posts += reader.listings(team.id, len(self.posts))
            self.rows = in_threads(self.posts)
        if sum(self.reads.values()) < team.reads:
            self.reads = reader.read_counts(team.id)


class Forums(View):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Forums {
        Input { display: none; }
        &.searching Input { display: block; }
        Grid { grid-size: 3 2; grid-columns: 20 1fr 28; grid-rows: 4fr 5fr; }
        Threads, Document { column-span: 2; }
    }
    .-wide Forums {
        Grid { grid-columns: 24 1fr 1fr; grid-rows: 3fr 1fr; }
        Teams, Threads { row-span: 2; }
        Threads, Document { column-span: 1; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search"),
        Binding("escape", "end_search", "End search"),
        Binding("n", "next_unread", "Next unread"),
        Binding("c", "catch_up", "Mark all read"),
    ]

    def __init__(self, reader: Reader) -> None:
        super().__init__(id="forums")
        self._reader = reader
        self._seen = Seen(reader.run)
        self._search = Input(placeholder="Words to find in every team's posts", compact=True)
        self._teams = Teams()
        self._threads = Threads(self._seen)
        self._post = Document()
        self._readers = Readers(reader.spec.direction)
        self._forum = _Forum("")
        self._words: list[str] = []  # of the search on show
        self._open: tuple[str, int, list[str]] | None = None

    def compose(self) -> ComposeResult:
        yield self._search
        yield Grid(self._teams, self._threads, self._post, self._readers)

    @property
    def subject(self) -> str | None:
        return str(self._teams.held) if self._teams.held else None

    @property
    def offers(self) -> Collection[Action]:
        return ["post"]

    def enter(self, team: str, agent: str | None) -> None:
        if team != self._teams.held:
            self._close_search()
        self._teams.select(team)
        self.screen.set_focus(self._threads)

    async def show(self, snapshot: Snapshot) -> None:
        if not self._teams.rows:
            self._show_teams(snapshot)
        if words := self._search.value.split():
            await self._show_found(words)
        else:
            await self._show_forum(snapshot.teams[str(self._teams.held)])
        await self._show_post(self._threads.selected)
        self._show_teams(snapshot)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        searching = self.has_class("searching")
        return {"end_search": searching, "catch_up": not searching}.get(action, True)

    def action_search(self) -> None:
        self.add_class("searching")
        self.screen.set_focus(self._search)

    def action_end_search(self) -> None:
        """Leaves the user at the post that they found, in its thread."""
        self._close_search()
        self.post_message(self.Open("forums", str(self._teams.held)))  # in one frame

    def action_next_unread(self) -> None:
        if (place := self._threads.next_unread()) is None:
            self.notify("No other post here is unread.")
        else:
            self.screen.set_focus(self._threads)
            self._threads.move_to(place)

    def action_catch_up(self) -> None:
        self._seen.mark(self._forum.team, (post.heading.id for post in self._forum.posts))
        self._threads.refresh()
        self.post_message(self.Changed())

    def on_input_changed(self) -> None:
        self.post_message(self.Changed())

    def on_input_submitted(self) -> None:
        self._threads.focus()

    def on_descendant_focus(self) -> None:
        self.post_message(self.Changed())  # a post is read once the focus comes to it

    def on_table_moved(self, event: Table.Moved) -> None:
        if event.table is self._teams:
            self._close_search()

    def on_table_chosen(self, event: Table.Chosen) -> None:
        if event.table is self._readers:
            self.post_message(self.Open("agents", str(self._readers.held)))
        else:
            self.screen.focus_next()

    def _close_search(self) -> None:
        self._search.clear()
        self.remove_class("searching")
        self.refresh_bindings()

    def _show_teams(self, snapshot: Snapshot) -> None:
        teams = snapshot.status.leaderboard
        self._teams.set_rows(
            [_Team(t.id, t.score, t.posts - self._seen.count(t.id)) for t in teams]
        )

    async def _show_forum(self, team: TeamStatus) -> None:
        if team.id != self._forum.team:
            self._forum = _Forum(team.id)
        await asyncio.to_thread(self._forum.catch_up, self._reader, team)
        self._words = []
        self._threads.show_forum(self._forum.rows, self._forum.reads)
        self._threads.label(f"Forum of {team.id}")

    async def _show_found(self, words: list[str]) -> None:
        if words != self._words:
            found = await asyncio.to_thread(self._reader.search, words, _MOST_FOUND)
            self._words, self._threads.held = words, None
            self._threads.show_found(found)
            newest = "the newest " if len(found) == _MOST_FOUND else ""
            self._threads.label(f"Found in all forums: {newest}{plural(len(found), 'post')}")
        if (row := self._threads.selected) and self._search.value:
            self._teams.select(row.post.team)

    async def _show_post(self, row: Row | None) -> None:
        if row is None:
            self._open = None
            self._post.label("Post")
            self._post.open([])
            self._readers.set_rows([])
            return
        team, number = row.key
        readings = await asyncio.to_thread(self._reader.readings, team, number)
        if self._open != (team, number, self._words):
            self._post.open(await asyncio.to_thread(self._read_post, team, number))
            self._post.label(f"Post #{number} of {team}")
            self._open = (team, number, self._words)
        self._readers.set_rows(readings)
        being_read = self.screen.focused in (self._threads, self._post, self._readers)
        if being_read and not self._seen.has(team, number):
            self._seen.mark(team, [number])
            self._threads.refresh_line(self._threads.cursor + 1)

    def _read_post(self, team: str, number: int) -> list[Paragraph]:
        post = self._reader.post(team, number)
        return post_paragraphs(post, self._words) if post else []
