"""The one screen: where the panes lie, and the loop that fills them."""

import asyncio
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.reactive import reactive
from textual.screen import Screen
from textual.widgets import Footer

from pat_tui.domain.errors import PatError
from pat_tui.store.reader import Reader
from pat_tui.ui.activity import Activity
from pat_tui.ui.agents import Agents
from pat_tui.ui.follower import Follower
from pat_tui.ui.forum import Forum
from pat_tui.ui.header import Header
from pat_tui.ui.leaderboard import Leaderboard
from pat_tui.ui.machine import Machine
from pat_tui.ui.notices import Notices
from pat_tui.ui.post import PostView

REFRESH_SECONDS = 1.0


class Dashboard(Screen[None]):
    AUTO_FOCUS = "Leaderboard"
    ALLOW_IN_MAXIMIZED_VIEW = "Footer"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (40, "-tall")]  # noqa: RUF012

    DEFAULT_CSS = """
    Dashboard {
        overflow: hidden;

        &.-narrow Machine { width: 26; }
        &.-narrow Agents { min-width: 39; }
        &.-narrow Forum { width: 41; }
        &.-narrow PostView { width: 41; }

        &.-tall Header { padding: 1 2; }
        &.-tall Notice { padding: 0 2; }

        &.solo #standings { height: 2fr; }
        &.solo #team { height: 4; }

        & Pane.-maximized { width: 1fr !important; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "app.focus_next", "Next pane"),
        Binding("right,l", "app.focus_next", show=False),
        Binding("left,h", "app.focus_previous", show=False),
        Binding("z", "zoom", "Zoom"),
    ]

    # Until the first read, quitting errs on the side of asking.
    live = reactive(True, repaint=False, bindings=True)

    def __init__(self, reader: Reader) -> None:
        self._solo = reader.spec.team_size == 1
        super().__init__(classes="solo" if self._solo else "")
        self._follower = Follower(reader)
        self._header = Header(reader.spec)
        self._notices = Notices()
        self._leaderboard = Leaderboard(reader.spec)
        self._machine = Machine()
        self._agents = Agents()
        self._forum = Forum()
        self._activity = Activity()
        self._post = PostView()
        self._wanted = asyncio.Event()
        self._stale = True

    def compose(self) -> ComposeResult:
        yield self._header
        yield self._notices
        yield Horizontal(self._leaderboard, self._machine, id="standings")
        with Horizontal(id="team"):
            yield self._agents
            if not self._solo:
                yield self._forum
        with Horizontal():
            yield self._activity
            if not self._solo:
                yield self._post
        yield Footer()

    def on_mount(self) -> None:
        self.set_interval(REFRESH_SECONDS, self._tick)
        self._follow()

    def on_table_moved(self) -> None:
        self._wanted.set()

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    def _tick(self) -> None:
        self._stale = True
        self._wanted.set()

    @work
    async def _follow(self) -> None:
        """One loop does every read, so a slow one can neither pile up nor land out of order."""
        while True:
            self._wanted.clear()
            try:
                if self._stale:
                    self._stale = False
                    await self._show_run()
                await self._show_team()
            except PatError as error:
                self._notices.show_unreadable(error)
            await self._wanted.wait()

    async def _show_run(self) -> None:
        snapshot = await self._follower.snapshot()
        self.live = snapshot.status.live
        self._header.show(snapshot.status)
        self._notices.show(snapshot)
        self._leaderboard.set_rows(snapshot.status.leaderboard)
        self._machine.show(snapshot.machine, live=self.live)
        self._activity.add(snapshot.new_events)

    async def _show_team(self) -> None:
        team = self._leaderboard.selected
        if team is None:
            return
        self._agents.show(team)
        if self._solo:
            return
        headings = await self._follower.headings(team)
        self._forum.show(team.id, headings, being_read=self.focused in (self._forum, self._post))
        heading = self._forum.selected
        self._post.show(await self._follower.post(team.id, heading.id) if heading else None)
