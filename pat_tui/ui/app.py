"""The console's Textual app. It is only a client: a run goes on without it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.app import App
from textual.binding import Binding
from textual.screen import Screen

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import plain
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.ui.experiment_screen import ExperimentScreen, OpenExperiment
from pat_tui.ui.help import help_text
from pat_tui.ui.keyboard import QuickEscapeDriver
from pat_tui.ui.palette import Palette
from pat_tui.ui.run.poller import RunPoller
from pat_tui.ui.run.screen import RunScreen
from pat_tui.ui.run_list import RunListScreen
from pat_tui.ui.themes import DARK, LIGHT
from pat_tui.ui.widgets.dialogs import TextViewer


class Console(App[None]):
    """Starts on a run or a sweep, or with None on the list. `run_open` is the one now open."""

    TITLE = "pat"
    COMMANDS = {Palette}  # noqa: RUF012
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
    BINDINGS: ClassVar = [
        Binding("ctrl+p", "command_palette", "Palette", priority=True),
        ("colon", "command_palette"),
        ("escape,backspace", "back_to_sweep", "Sweep"),
        ("o", "list_runs"),
        ("t", "switch_theme"),
        ("question_mark", "help", "Help"),
        ("q,ctrl+c", "quit", "Quit"),
    ]

    def __init__(self, run: ExperimentFolder | None) -> None:
        super().__init__(QuickEscapeDriver)
        self.run_open = run
        self._last_cell: RunFolder | None = None  # a sweep's screen reopens with it selected
        # Read now, so that a damaged run is refused before the terminal is taken over.
        self._first_screen = self._screen_factory(run) if run else RunListScreen
        self.animation_level = "none"  # animations are slow over SSH
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def on_mount(self) -> None:
        self.push_screen(self._first_screen())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        screen = self.screen
        if isinstance(screen, ExperimentScreen) and screen.dialog_pending:
            return False
        if action == "back_to_sweep":
            return isinstance(screen, RunScreen) and bool(self.run_open and self.run_open.is_sweep)
        if action in ("command_palette", "list_runs"):
            return isinstance(screen, ExperimentScreen)
        return action != "quit" or not screen.is_modal  # Textual sends ctrl+q past a dialog

    def on_open_experiment(self, event: OpenExperiment) -> None:
        """While one of a sweep's cells is shown, `run_open` stays the sweep."""
        if self._open(event.folder):
            if self.run_open and not event.folder.is_sweep:
                self._last_cell = RunFolder(event.folder.path)
            else:
                self.run_open = event.folder

    def action_back_to_sweep(self) -> None:
        if self.run_open:
            self._open(self.run_open)

    def action_list_runs(self) -> None:
        self.run_open = None
        self.switch_screen(RunListScreen())

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        self.push_screen(TextViewer("Help", help_text()))

    async def action_quit(self) -> None:
        if isinstance(self.screen, ExperimentScreen):
            self.screen.ask_to_quit()
        else:
            self.exit()

    def _open(self, folder: ExperimentFolder) -> bool:
        try:
            self.switch_screen(self._screen_factory(folder)())
        except PatError as error:
            self.notify(plain(str(error)), severity="error", markup=False)
            return False
        return True

    def _screen_factory(self, folder: ExperimentFolder) -> Callable[[], Screen[None]]:
        if not folder.is_sweep:
            return partial(RunScreen, RunPoller(Reader(RunFolder(folder.path))))
        from pat_tui.ui.sweep.screen import SweepScreen  # its statistics take a while to import

        return partial(SweepScreen, folder, folder.plan(), self._last_cell)
