"""What nobody should have to look for: failures, and the result. They show above every view."""

from pathlib import Path

from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Static

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.status import RunStatus
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score, plural
from pat_tui.domain.verdict import UNPROTECTED
from pat_tui.store.queries.activity import EventKind
from pat_tui.ui.run.poller import Snapshot

_LONGEST = 600


class Notice(Static):
    DEFAULT_CSS = """
    Notice {
        display: none;
        padding: 0 1;
        max-height: 3;
        text-style: bold;
        color: $error;
        background: $error 15%;

        &.brief { text-wrap: nowrap; text-overflow: ellipsis; }
        &.mild { color: $warning; background: $warning 15%; }
        &.result { color: $foreground; background: $panel; }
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
        self._failure = Notice()
        self._errors = Notice("brief")
        self._lost = Notice("brief")
        self._incidents = Notice("brief mild")
        self._result = Notice("result")

    def compose(self) -> ComposeResult:
        yield from (self._failure, self._errors, self._lost, self._incidents, self._result)

    def show(self, snapshot: Snapshot) -> None:
        status = snapshot.status
        lost = sum(agent.state == "lost" for team in status.teams for agent in team.agents)
        self._failure.say(_failure(status))
        self._errors.say(_tally(snapshot, "error", status.verifier_errors, "verifier error"))
        self._lost.say(_tally(snapshot, "lost", lost, "lost agent"))
        self._incidents.say(_tally(snapshot, "incident", snapshot.tally["incident"], "incident"))
        self._result.say("" if status.live else _result(status))

    def show_unreadable(self, error: PatError) -> None:
        self._failure.say(f"✗ Not updating: {one_line(str(error), _LONGEST)}")


def _failure(status: RunStatus) -> str:
    if status.error:
        return f"✗ Run {status.state}: {one_line(status.error, _LONGEST)}"
    if status.state == "interrupted":
        return "✗ Run interrupted: its engine is gone, and left no reason."
    return ""


def _tally(snapshot: Snapshot, kind: EventKind, number: int, noun: str) -> str:
    if not number:
        return ""
    latest = next((event.detail for event in snapshot.problems if event.kind == kind), "")
    return f"✗ {plural(number, noun)}" + (f". Latest: {latest}" if latest else "")


def _result(status: RunStatus) -> str:
    if status.spending and status.spending.capped:
        return "The run has reached its cap. `pat resume --dollars MORE` continues it."
    if status.state != "finished":
        return "The run has not finished. `pat resume` continues it."
    if (best := status.best) is None:
        return "No winner: no submission was valid."
    files = Path(best.files).relative_to(status.run)
    winner = f"★ Winner: {best.team}, with {format_score(best.score)} by {best.agent}, in {files}"
    return f"{winner}\nThe {UNPROTECTED}" if status.unprotected else winner
