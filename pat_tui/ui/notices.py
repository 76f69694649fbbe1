"""What nobody should have to look for: failures, and the result."""

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Static

from pat_tui.domain.errors import PatError
from pat_tui.domain.status import RunStatus
from pat_tui.domain.text import one_line, plain
from pat_tui.domain.units import format_score, plural
from pat_tui.ui.follower import Snapshot

_LONGEST = 600


class Notice(Static):
    DEFAULT_CSS = """
    Notice {
        display: none;
        padding: 0 1;
        max-height: 4;
        text-style: bold;
        color: $error;
        background: $error 15%;

        &.brief { text-wrap: nowrap; text-overflow: ellipsis; }
        &.result { color: $foreground; background: $panel; max-height: 6; }
        &.won { background: $success 18%; }
    }
    """

    def __init__(self, classes: str = "") -> None:
        super().__init__(markup=False, classes=classes)

    def say(self, text: str) -> None:
        """With nothing to say it takes no room."""
        if text != self.content:
            self.update(text)
            self.display = bool(text)


class Notices(VerticalGroup):
    def __init__(self) -> None:
        super().__init__()
        self._unreadable = Notice()
        self._failure = Notice()
        self._verifier = Notice("brief")
        self._lost = Notice("brief")
        self._result = Notice("result")

    def compose(self) -> ComposeResult:
        yield from (self._unreadable, self._failure, self._verifier, self._lost, self._result)

    def show(self, snapshot: Snapshot) -> None:
        status = snapshot.status
        lost = sum(agent.state == "lost" for team in status.teams for agent in team.agents)
        self._unreadable.say("")
        self._failure.say(_failure(status))
        self._verifier.say(_tally(status.verifier_errors, "verifier error", snapshot.last_error))
        self._lost.say(_tally(lost, "lost agent", snapshot.last_loss))
        self._result.say("" if status.live else _result(status))
        self._result.set_class(status.best is not None, "won")

    def show_unreadable(self, error: PatError) -> None:
        self._unreadable.say(f"✗ Not updating: {one_line(str(error), _LONGEST)}")


def _failure(status: RunStatus) -> str:
    if status.error:
        return f"✗ Run {status.state}: {one_line(status.error, _LONGEST)}"
    if status.state == "interrupted":
        return "✗ Run interrupted: its engine is gone, and left no reason."
    return ""


def _tally(number: int, noun: str, latest: str) -> str:
    if not number:
        return ""
    return f"✗ {plural(number, noun)}" + (f". Latest: {latest}" if latest else "")


def _result(status: RunStatus) -> str:
    best = status.best
    if best is None:
        return "No winner: no submission was valid."
    return (
        f"★ Winner: {best.team}, with {format_score(best.score)} by {best.agent}\n"
        f"Files: {plain(best.files)}"
    )
