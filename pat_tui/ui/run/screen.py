"""One run: its views, the keys that they share, and the loop that keeps them current."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import ClassVar, cast

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widgets import Tabs

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.steering import Action
from pat_tui.ui.agents.view import Agents
from pat_tui.ui.forums.view import Forums
from pat_tui.ui.log import Log
from pat_tui.ui.overview.view import Overview
from pat_tui.ui.palette import APP_CHOICES, Choice, Palette
from pat_tui.ui.run.header import Header
from pat_tui.ui.run.notices import Notices
from pat_tui.ui.run.poller import Follower, Snapshot
from pat_tui.ui.run.steering import Steering, agrees_to_quit
from pat_tui.ui.run.view import AGENT_ACTIONS, TEAM_ACTIONS, View
from pat_tui.ui.submissions.view import Submissions
from pat_tui.ui.tuning import collect_if_due
from pat_tui.ui.widgets.key_bar import KeyBar
from pat_tui.ui.widgets.table import Table

REFRESH_SECONDS = 1.0
_HELD_SECONDS = 0.1
_LULL_SECONDS = 0.15

_VIEW_KEYS = {"overview": "1", "forums": "2", "agents": "3", "submissions": "4", "log": "5"}
_ACTION_KEYS: dict[Action, str] = {
    "pause": "p",
    "resume": "r",
    "stop": "s",
    "move": "m",
    "reallocate": "a",
    "post": "w",
    "exclude": "x",
}
_RUN_ACTIONS: tuple[Action, ...] = ("pause", "resume", "stop")


class RunScreen(Screen[None]):
    """Closes the follower's reader when it goes."""

    AUTO_FOCUS = ""
    ALLOW_IN_MAXIMIZED_VIEW = "KeyBar"
    COMMANDS = {Palette}  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (40, "-tall")]  # noqa: RUF012

    DEFAULT_CSS = """
    RunScreen {
        overflow: hidden;

        /* Panes cover their containers, which would otherwise be painted too, and thrown away. */
        & > View { visibility: hidden; }
        & Pane, & Input, & #throughput { visibility: visible; }

        & Pane.-maximized {
            width: 1fr !important;
            height: 1fr !important;
            max-height: 100% !important;
        }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"open('{view}')", show=False) for view, key in _VIEW_KEYS.items()),
        *(Binding(key, f"steer('{act}')", act.title()) for act, key in _ACTION_KEYS.items()),
        *(
            Binding(_ACTION_KEYS[a].upper(), f"order('{a}', None)", show=False)
            for a in _RUN_ACTIONS
        ),
        Binding("z", "zoom", show=False),
    ]

    def __init__(self, follower: Follower) -> None:
        super().__init__()
        self._follower, reader = follower, follower.reader
        self._solo = not reader.spec.has_forum
        forums = [] if self._solo else [Forums(reader)]
        views = [Overview(reader.spec), *forums, Agents(reader), Submissions(reader), Log(reader)]
        self._views: dict[str, View] = {str(view.id): view for view in views}
        self._view = views[0]
        self._header = Header(reader.spec, [(_VIEW_KEYS[view], view) for view in self._views])
        self._notices = Notices()
        self._subject = self._snapshot.status.leaderboard[0].id
        self._wanted = asyncio.Event()
        self._current = asyncio.Event()
        self._stale = True
        self.asking = False  # a dialog is on its way, and keys typed ahead are meant for it

    def compose(self) -> ComposeResult:
        yield from (self._header, self._notices, self._view, KeyBar())

    async def on_mount(self) -> None:
        self._steering = Steering(self.app, self._follower)
        self._view.enter(self._subject, None)
        self._show_standing()
        await self._view.show(self._snapshot)
        self._ticker = self.set_interval(REFRESH_SECONDS, self._tick)
        self._lull = self.set_timer(_LULL_SECONDS, self._do_chores)
        self.call_after_refresh(self._follow)

    def on_unmount(self) -> None:
        self._follower.reader.close()

    def on_key(self) -> None:
        """Refreshing and collecting garbage wait for a lull, so as not to delay an answer."""
        self._ticker.pause()
        self._lull.stop()
        self._lull = self.set_timer(_LULL_SECONDS, self._do_chores)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if self.asking:
            return False
        if action == "open":
            return parameters[0] in self._views
        if action == "steer":
            return parameters[0] in self._view.offers and self._can(cast(Action, parameters[0]))
        return action != "order" or self._can(cast(Action, parameters[0]))

    def choices(self, words: list[str]) -> Iterator[Choice]:
        teams, agents = self._snapshot.teams, self._snapshot.team_of
        named = [word for word in words if word in teams or word in agents]
        subject = self._view.subject or self._subject
        for target in named[:1] or dict.fromkeys([subject, agents.get(subject, subject)]):
            for action in filter(self._can, TEAM_ACTIONS if target in teams else AGENT_ACTIONS):
                verb = "Post to" if action == "post" else action.title()
                yield Choice(f"{verb} {target}", f"order('{action}', '{target}')")
        for action in filter(self._can, _RUN_ACTIONS):
            yield Choice(f"{action.title()} the run", f"order('{action}', None)")
        for view in self._views:
            place = f"{view.title()} at {named[0]}" if named else view.title()
            yield Choice(f"Open {place}", f"open('{view}', {named[0] if named else None!r})")
        yield from APP_CHOICES

    async def action_open(self, name: str, subject: str | None = None) -> None:
        """Turned to `subject`, or else to what the user was looking at."""
        shown, team_of = self._view.subject, self._snapshot.team_of
        # A look at an agent's team does not lose the agent.
        if subject or shown not in (None, team_of.get(self._subject)):
            self._subject = str(subject or shown)
        view = self._views[name]
        # One frame, with the view filled in, unless reading for it takes too long.
        with self.app.batch_update(), suppress(TimeoutError):
            if not view.is_mounted:  # each on first use, so that the first screen comes sooner
                await self.mount(view, after=self._view)
            self.minimize()
            self._view.display, view.display, self._view = False, True, view
            self._header.tabs.active = name
            view.enter(*self._team_and_agent(self._subject))
            self._want()
            await asyncio.wait_for(self._current.wait(), _HELD_SECONDS)
        self.check_idle()  # the end of a batch wakes the app, but not its screen

    def action_steer(self, action: Action) -> None:
        if subject := self._view.subject:
            self.action_order(action, subject)

    def action_order(self, action: Action, target: str | None) -> None:
        self.asking = action not in ("pause", "resume")
        self._order(action, target)

    def on_screen_suspend(self) -> None:
        self.asking = False

    @work
    async def _order(self, action: Action, target: str | None) -> None:
        if await self._steering.order(action, target):
            self._tick()
        self.asking = False

    def action_zoom(self) -> None:
        if self.maximized:
            self.minimize()
        elif self.focused:
            self.maximize(self.focused, container=False)

    @work
    async def ask_to_quit(self) -> None:
        stop = partial(self._steering.order, "stop", None, ask=False)
        noun = "cell" if self._follower.reader.spec.cell else "run"
        if not self._snapshot.status.live or await agrees_to_quit(self.app, noun, stop):
            self.app.exit()

    async def on_tabs_tab_activated(self, event: Tabs.TabActivated) -> None:
        if event.tab.id == event.tabs.active != self._view.id:
            await self.action_open(event.tabs.active)

    async def on_view_open(self, event: View.Open) -> None:
        await self.action_open(event.view, event.subject)

    @on(Table.Moved)
    @on(View.Changed)
    def _want(self) -> None:
        self._current.clear()
        self._wanted.set()

    @property
    def _snapshot(self) -> Snapshot:
        return self._follower.latest

    def _can(self, action: Action) -> bool:
        if self._solo and action in ("move", "post"):
            return False
        return self._snapshot.status.live or action == "exclude"

    def _team_and_agent(self, subject: str) -> tuple[str, str | None]:
        """A team stands for its best agent."""
        if team := self._snapshot.team_of.get(subject):
            return team, subject
        rank = self._snapshot.status.direction.rank
        best = min(self._snapshot.teams[subject].agents, key=lambda a: rank(a.score), default=None)
        return subject, best.id if best else None

    def _do_chores(self) -> None:
        collect_if_due()
        self._ticker.resume()

    def _tick(self) -> None:
        self._stale = True
        self._want()

    @work
    async def _follow(self) -> None:
        """One loop does every read, so a slow one can neither pile up nor land out of order."""
        while True:
            self._wanted.clear()
            try:
                if self._stale:
                    self._stale, was_live = False, self._snapshot.status.live
                    await asyncio.to_thread(self._follower.catch_up)
                    self._show_standing()
                    if self._snapshot.status.live != was_live:
                        self.refresh_bindings()
                await self._view.show(self._snapshot)
            except PatError as error:
                self._notices.show_unreadable(error)
            if not self._wanted.is_set():
                self._current.set()
            await self._wanted.wait()

    def _show_standing(self) -> None:
        self._header.show(self._snapshot)
        self._notices.show(self._snapshot)
