"""The console: a client of a run, which goes on without it."""

from typing import ClassVar

from textual.app import App
from textual.binding import Binding, BindingType

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import plain
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from pat_tui.ui.follower import Follower
from pat_tui.ui.help import Help
from pat_tui.ui.run_list import RunList
from pat_tui.ui.run_screen import RunScreen
from pat_tui.ui.themes import DARK, LIGHT


class Console(App[None]):
    """Opens on the run, or with None on the list of runs. `run_open` is the one on show."""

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
        Binding("o", "list_runs", show=False),
        Binding("t", "switch_theme", show=False),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, run: RunFolder | None) -> None:
        super().__init__()
        self.run_open = run
        # Read now, so that a damaged run is refused before the terminal is taken over.
        self._first = Follower(Reader(run)) if run else None
        self.animation_level = "none"  # over SSH, each frame of an animation is a wait
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def on_mount(self) -> None:
        self.push_screen(RunScreen(self._first) if self._first else RunList())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if isinstance(self.screen, RunScreen) and self.screen.asking:
            return False
        if action in ("command_palette", "list_runs"):
            return isinstance(self.screen, RunScreen)
        return action != "quit" or not self.screen.is_modal  # ctrl+q gets past a dialog

    def on_run_list_chosen(self, event: RunList.Chosen) -> None:
        try:
            self.switch_screen(RunScreen(Follower(Reader(event.run))))
        except PatError as error:
            self.notify(plain(str(error)), severity="error", markup=False)
        else:
            self.run_open = event.run

    def action_list_runs(self) -> None:
        self.run_open = None
        self.switch_screen(RunList())

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        self.push_screen(Help())

    async def action_quit(self) -> None:
        if isinstance(self.screen, RunScreen):
            self.screen.ask_to_quit()
        else:
            self.exit()
