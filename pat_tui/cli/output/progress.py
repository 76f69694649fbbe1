"""Printing what happens in a headless run or sweep."""

import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration, format_score, plural
from pat_tui.host.clock import CLOCK
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.queries.activity import PROBLEMS, Bookmark
from pat_tui.store.reader import Reader


class ProgressPrinter(threading.Thread):
    """Prints new events (of a sweep, only problems and commands), and now and then a summary.

    It is a thread so that a terminal or a pipe that nobody reads cannot stall the engine.
    """

    def __init__(self, folder: ExperimentFolder) -> None:
        super().__init__()
        self._folder = folder
        self._closed = threading.Event()
        self._printed: dict[Path, Bookmark] = {}
        for run in folder.runs():
            with Reader(run) as reader:
                self._printed[run.path] = reader.bookmark()

    def close(self) -> None:
        """Prints the last events, and ends the thread."""
        self._closed.set()
        if self.is_alive():
            self.join()

    def run(self) -> None:
        folder, sweep = self._folder, self._folder.is_sweep
        poll_seconds, summary_seconds = (2.0, 60.0) if sweep else (0.5, 15.0)
        start = last_summary = CLOCK.now()

        def show_at(at: float, line: str) -> None:
            show(f"{format_duration(max(0, round(at - start))):>7}  {line}")

        with suppress(OSError, PatError), ExitStack() as stack:
            readers = {run.path: stack.enter_context(Reader(run)) for run in folder.runs()}
            closed = False
            while not closed:
                closed = self._closed.wait(poll_seconds)
                for path, reader in readers.items():
                    since = self._printed.get(path, Bookmark())
                    events, self._printed[path] = reader.activity(since)
                    for event in events:
                        if not sweep or event.kind in (*PROBLEMS, "command"):
                            show_at(event.at, f"{path.name} {event}" if sweep else str(event))
                if CLOCK.now() > last_summary + summary_seconds and not closed:
                    with suppress(OSError, PatError):  # its folder may have been moved for a while
                        show_at(last_summary := CLOCK.now(), _summary(folder))


def _summary(folder: ExperimentFolder) -> str:
    status = folder.status()
    if folder.is_sweep:
        result = status.progress
    elif (run := status.cells[0]).live and run.error:
        return f"paused: {one_line(run.error, 1000)}"
    else:
        result = f"best score {format_score(run.best.score if run.best else None)}"
    used = f"{status.budget_used:.0%} of the budget used"
    tokens = plural(status.tokens_so_far, "token")
    spent = f", {status.spending} spent" if status.spending else ""
    return f"{status.state}: {used}, {tokens} generated, {result}{spent}"
