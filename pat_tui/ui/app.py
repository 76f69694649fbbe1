"""The console: a client of a run, which goes on without it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Protocol, runtime_checkable

from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import plain
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.ui.help import Help
from pat_tui.ui.keyboard import PromptDriver
from pat_tui.ui.run.poller import Follower
from pat_tui.ui.run.screen import RunScreen
from pat_tui.ui.run_list import RunList
from pat_tui.ui.themes import DARK, LIGHT


@runtime_checkable
class Attached(Protocol):
    """The screen of a run or a sweep."""

    def ask_to_quit(self) -> object: ...


class Console(App[None]):
    """Opens on the run or sweep, or with None on the list. `run_open` is the one on show."""

    TITLE = "pat"
    COMMANDS = set()  # noqa: RUF012

    CSS = """
    Dialog Input, Dialog TextArea { border: round $faint; background: $background; padding: 0 1; }
    Dialog Input:focus, Dialog TextArea:focus {
        border: round $primary;
        background-tint: $background 0%;
    }
    Toast { width: 60; max-width: 70%; padding: 0 1; }
    CommandPalette > Vertical { width: 72; max-width: 100%; margin-top: 2; }
    CommandPalette SearchIcon { display: none; }
    CommandPalette #--input { border: round $primary; background: $background; }
    CommandPalette #--input.--list-visible { border-bottom: none; }
    CommandList { border: round $primary; border-top: none; background: $background; }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+p", "command_palette", "Palette", priority=True),
        Binding("colon", "command_palette", show=False),
        Binding("escape,backspace", "back_to_sweep", "Sweep"),
        Binding("o", "list_runs", show=False),
        Binding("t", "switch_theme", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, run: ExperimentFolder | None) -> None:
        super().__init__(PromptDriver)
        self.run_open = run
        self._cell: RunFolder | None = None  # the one last opened from the sweep's screen
        # Read now, so that a damaged run is refused before the terminal is taken over.
        self._first = self._screen_for(run) if run else RunList
        self.animation_level = "none"  # over SSH, each frame of an animation is a wait
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def on_mount(self) -> None:
        self.push_screen(self._first())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        screen = self.screen
        if isinstance(screen, RunScreen) and screen.asking:
            return False
        if action == "back_to_sweep":
            return isinstance(screen, RunScreen) and bool(self.run_open and self.run_open.is_sweep)
        if action in ("command_palette", "list_runs"):
            return isinstance(screen, Attached)
        return action != "quit" or not screen.is_modal  # ctrl+q gets past a dialog

    def on_run_list_chosen(self, event: RunList.Chosen) -> None:
        """A cell is opened within its sweep, which stays the thing on show."""
        if self._open(event.run):
            if self.run_open and not event.run.is_sweep:
                self._cell = RunFolder(event.run.path)
            else:
                self.run_open = event.run

    def action_back_to_sweep(self) -> None:
        if self.run_open:
            self._open(self.run_open)

    def action_list_runs(self) -> None:
        self.run_open = None
        self.switch_screen(RunList())

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        self.push_screen(Help())

    async def action_quit(self) -> None:
        if isinstance(self.screen, Attached):
            self.screen.ask_to_quit()
        else:
            self.exit()

    def _open(self, run: ExperimentFolder) -> bool:
        try:
            self.switch_screen(self._screen_for(run)())
        except PatError as error:
            self.notify(plain(str(error)), severity="error", markup=False)
            return False
        return True

    def _screen_for(self, run: ExperimentFolder) -> Callable[[], Screen[None]]:
        if not run.is_sweep:
            return partial(RunScreen, Follower(Reader(RunFolder(run.path))))
        from pat_tui.ui.sweep.screen import SweepScreen  # its statistics take a while to import

        return partial(SweepScreen, run, run.plan(), self._cell)
