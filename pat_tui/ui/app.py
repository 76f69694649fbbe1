"""The console: a client of a run, which goes on without it."""

import asyncio
from typing import ClassVar

from textual import work
from textual.app import App
from textual.binding import Binding, BindingType

from pat_tui.control.client import send
from pat_tui.domain.errors import PatError
from pat_tui.domain.steering import Command
from pat_tui.domain.text import cut_middle, plain
from pat_tui.store.reader import Reader
from pat_tui.ui.dashboard import Dashboard
from pat_tui.ui.help import Help
from pat_tui.ui.question import Question
from pat_tui.ui.themes import DARK, LIGHT

_LONGEST_ANSWER = 600


class Console(App[None]):
    TITLE = "pat"
    ENABLE_COMMAND_PALETTE = False

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("t", "switch_theme", "Theme"),
        Binding("s", "stop", "Stop run"),
        Binding("question_mark", "help", "Help"),
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, reader: Reader) -> None:
        super().__init__()
        self._reader = reader
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = DARK.name

    def get_default_screen(self) -> Dashboard:
        self._dashboard = Dashboard(self._reader)
        return self._dashboard

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "quit":  # Textual's own ctrl+q gets past an open question
            return not isinstance(self.screen, Question)
        return action != "stop" or self._dashboard.live

    def action_switch_theme(self) -> None:
        self.theme = LIGHT.name if self.current_theme.dark else DARK.name

    def action_help(self) -> None:
        self.push_screen(Help())

    def action_stop(self) -> None:
        question = Question(
            "Stop the run?",
            "Every agent stops. Scores, posts and submissions are kept.",
            {"n": "Keep going", "y": "Stop the run"},
        )
        self.push_screen(question, self._answer_stop)

    async def action_quit(self) -> None:
        if not self._dashboard.live:
            self.exit()
            return
        question = Question(
            "Quit the console?",
            "The run can go on without it. Come back with `pat watch`.",
            {"l": "Leave it going", "s": "Stop the run"},
        )
        self.push_screen(question, self._answer_quit)

    def _answer_stop(self, choice: str | None) -> None:
        if choice == "y":
            self._stop_run(then_quit=False)

    def _answer_quit(self, choice: str | None) -> None:
        if choice == "l":
            self.exit()
        elif choice == "s":
            self._stop_run(then_quit=True)

    @work
    async def _stop_run(self, *, then_quit: bool) -> None:
        try:
            socket = await asyncio.to_thread(self._reader.socket)
            answer = await send(socket, Command(action="stop"))
        except PatError as error:
            # Quitting now would leave a run going that its owner takes for stopped.
            self.notify(
                _shown(str(error)), title="Not stopped", severity="error", timeout=15, markup=False
            )
            return
        if then_quit:
            self.exit()
        else:
            self.notify(_shown(answer), markup=False)


def _shown(text: str) -> str:
    return plain(cut_middle(text, _LONGEST_ANSWER))
