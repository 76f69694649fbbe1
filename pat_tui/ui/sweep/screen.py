"""A sweep: how far each cell is, and what the finished teams say so far."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from pat_tui.control.sending import deliver, deliver_to_sweep
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.plan import Plan
from pat_tui.domain.experiment.steering import Action, Command
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.domain.text import one_line, well_formed
from pat_tui.domain.units import format_duration, plural
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.ui.overview.machine import Machine
from pat_tui.ui.palette import APP_CHOICES, Choice, Palette
from pat_tui.ui.run.events import Events
from pat_tui.ui.run.header import BADGE
from pat_tui.ui.run.notices import Notice
from pat_tui.ui.run.steering import agrees_to_quit, tell
from pat_tui.ui.run_list import RunList
from pat_tui.ui.sweep.panes import Cells, Curves, Figures
from pat_tui.ui.sweep.poller import SweepFollower, SweepSnapshot
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.dialogs import Question
from pat_tui.ui.widgets.key_bar import KeyBar
from pat_tui.ui.widgets.reading import Reading

REFRESH_SECONDS = 2.0

_KEYS: dict[Action, str] = {"pause": "p", "resume": "r", "stop": "s"}


class SweepScreen(Screen[None]):
    COMMANDS = {Palette}  # noqa: RUF012
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012

    DEFAULT_CSS = """
    SweepScreen {
        & > HorizontalGroup { padding: 0 1; background: $surface; }
        #title { width: 1fr; height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        #progress { width: auto; padding-left: 1; }
        Notice.result { max-height: 4; text-style: none; }
        #left { height: 2fr; }
        #right { height: 3fr; }
        Curves { height: 2fr; }
        Machine { height: auto; max-height: 12; min-height: 4; }
        Events, Figures, Machine { display: none; }

        &.-wide {
            & > Container { layout: horizontal; }
            #left, #right { height: 1fr; }
            Events, Figures, Machine { display: block; }
        }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(key, f"order('{act}', False)", act.title()) for act, key in _KEYS.items()),
        *(Binding(k.upper(), f"order('{a}', True)", f"{a.title()} all") for a, k in _KEYS.items()),
    ]

    def __init__(self, sweep: ExperimentFolder, plan: Plan, selected: RunFolder | None) -> None:
        super().__init__()
        self._sweep = sweep
        self._follower = SweepFollower(sweep)
        self._snapshot: SweepSnapshot | None = None
        self._stale = asyncio.Event()
        self._progress = Static(id="progress")
        self._trouble, self._answer = Notice("brief"), Notice("result")
        self._cells, self._curves, self._figures = Cells(), Curves(), Figures()
        self._cells.held = selected
        self._problems = Events("Errors and incidents", "Nothing has gone wrong.")
        servings = (cell.spec.serving for cell in plan.cells)
        self._machine = Machine(remote=all(isinstance(s, RemoteServing) for s in servings))

    def compose(self) -> ComposeResult:
        name = Content.styled(f" {one_line(well_formed(self._sweep.path.name), 100)}", "bold")
        yield HorizontalGroup(Static(BADGE + name, id="title"), self._progress)
        yield from (self._trouble, self._answer)
        yield Container(
            Vertical(self._cells, self._problems, self._machine, id="left"),
            Vertical(self._curves, self._figures, id="right"),
        )
        yield KeyBar()

    def on_mount(self) -> None:
        self._follow()

    def on_table_moved(self) -> None:
        self._show_selected()

    def on_table_chosen(self, event: Cells.Chosen) -> None:
        if event.table is self._cells:
            self.action_open(self._cells.cursor)
        elif event.table is self._problems and (problem := self._problems.selected):
            self.app.push_screen(Reading("The whole row", problem.in_full))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "order" or self._live

    def choices(self, words: list[str]) -> Iterator[Choice]:
        for action in _KEYS if self._live else ():
            yield Choice(f"{action.title()} the cell", f"order('{action}', False)")
            yield Choice(f"{action.title()} the sweep", f"order('{action}', True)")
        for index, row in enumerate(self._cells.rows):
            yield Choice(f"Open {row.run.path.name.replace('-', ' ')}", f"open({index})")
        yield from APP_CHOICES

    def action_open(self, index: int) -> None:
        self.post_message(RunList.Chosen(ExperimentFolder(self._cells.rows[index].run.path)))

    def action_order(self, action: Action, everything: bool) -> None:
        if row := self._cells.selected:
            self._order(Command(action=action), None if everything else row.run)

    @work
    async def ask_to_quit(self) -> None:
        stop = Command(action="stop")
        if not self._live or await agrees_to_quit(
            self.app, "sweep", lambda: self._send(stop, None)
        ):
            self.app.exit()

    @property
    def _live(self) -> bool:
        return bool(self._snapshot and self._snapshot.status.live)

    @work
    async def _order(self, command: Command, run: RunFolder | None) -> None:
        if command.action == "stop":
            title = f"Stop {run.path.name if run else 'the sweep'}?"
            detail = "All is kept, and `pat resume` continues it once the sweep has ended."
            question = Question(title, detail, {"n": "Cancel", "y": "Stop"})
            if await self.app.push_screen_wait(question) != "y":
                return
        await self._send(command, run)
        self._stale.set()

    async def _send(self, command: Command, run: RunFolder | None) -> bool:
        async def to_cell(run: RunFolder) -> str:
            with Reader(run) as reader:
                return await deliver(reader, command)

        return await tell(self.app, to_cell(run) if run else deliver_to_sweep(self._sweep, command))

    @work
    async def _follow(self) -> None:
        while True:
            self._stale.clear()
            try:
                self._show(await asyncio.to_thread(self._follower.read))
            except PatError as error:
                self._trouble.say(f"✗ Not updating: {one_line(str(error), 600)}")
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stale.wait(), REFRESH_SECONDS)

    def _show(self, snapshot: SweepSnapshot) -> None:
        was_live, self._snapshot, status = self._live, snapshot, snapshot.status
        shard = f" · shard {status.shard}" if status.shard else ""
        spent = f" · {status.spending}" if status.spending else ""
        progress = f" {format_duration(int(status.seconds))}{spent} · {status.progress}{shard}"
        self._progress.update(cells.state(status.state) + progress)
        self._trouble.say(_trouble(snapshot))
        self._answer.say(one_line(snapshot.glance.answer.sentence, 600))
        self._cells.set_rows(snapshot.cells)
        self._problems.set_newest_first(snapshot.problems)
        self._machine.show(snapshot.machine, live=status.live)
        self._show_selected()
        if status.live != was_live:
            self.refresh_bindings()

    def _show_selected(self) -> None:
        if (row := self._cells.selected) and self._snapshot:
            self._figures.show(row)
            everything = self._snapshot.glance.series
            own = [series for series in everything if row.group in series.groups]
            alike = [series for series in everything if series.task == row.status.task]
            self._curves.show(next(iter(own or alike), None))


def _trouble(snapshot: SweepSnapshot) -> str:
    for row in snapshot.cells:
        if error := row.status.error:
            return f"✗ {row.run.path.name} {row.status.state}: {one_line(error, 600)}"
    if snapshot.status.state == "interrupted":
        return "✗ Sweep interrupted: its engine is gone. `pat resume` continues it."
    if problems := snapshot.problems:
        return f"✗ {plural(len(problems), 'problem')}. Latest: {problems[0]}"
    return ""
