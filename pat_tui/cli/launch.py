"""Starting an engine in one of the three ways: with the console, headless or detached."""

import asyncio
import shlex
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from pat_tui.cli.summary import show_plan, show_standing
from pat_tui.cli.terminal import is_interactive, show
from pat_tui.cli.watch import open_console
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import format_duration, format_score
from pat_tui.engine.detached import detach
from pat_tui.engine.driver import Job, drive
from pat_tui.store.activity import Bookmark
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader

Mode = Literal["console", "headless", "detach"]

_TEAMS_SHOWN = 10
_PULSE_SECONDS = 15.0


def choose_mode(*, headless: bool, detach: bool) -> Mode:
    if headless and detach:
        raise BadInput("--headless waits for the end, and --detach does not", "Choose one.")
    return "detach" if detach else "headless" if headless or not is_interactive() else "console"


def launch(job: Job, mode: Mode) -> None:
    run = RunFolder(job.run)
    show_plan(job.spec)
    show(f"Run: {run.path}")
    if mode == "headless":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # losing the terminal is no order to stop
        with _narration(run) as narrator:
            asyncio.run(drive(job, narrator.start))
    else:
        detach(job)
    if mode == "detach":
        show(f"Started. Open it with: pat watch {shlex.quote(str(run.path))}")
        return
    if mode == "console":
        open_console(run)
    report(run)


def report(run: RunFolder) -> None:
    with Reader(run) as reader:
        if reader.stopping():
            run.wait_for_engine()
        status = reader.status()
        show()
        show_standing(status, reader.spec, _TEAMS_SHOWN)
    if status.state == "failed":
        raise PatError(status.error or "the run failed")


@contextmanager
def _narration(run: RunFolder) -> Iterator[threading.Thread]:
    """In a thread, so that a terminal or a pipe that is not being read cannot stall the engine."""
    ended, since = threading.Event(), Bookmark()
    if run.database.exists():
        with Reader(run) as reader:
            since = reader.activity(since)[1]
    narrator = threading.Thread(target=_narrate, args=(run, since, ended))
    try:
        yield narrator
    finally:
        ended.set()
        if narrator.is_alive():
            narrator.join()


def _narrate(run: RunFolder, since: Bookmark, ended: threading.Event) -> None:
    start = pulse = time.time()
    with suppress(OSError, PatError), Reader(run) as reader:
        last = False
        while not last:
            last = ended.wait(0.5)
            events, since = reader.activity(since)
            for event in events:
                show(f"{format_duration(max(0, round(event.at - start))):>7}  {event}")
            if time.time() > pulse + _PULSE_SECONDS and not last:
                pulse, status = time.time(), reader.status()
                used = sum(team.budget_used for team in status.teams) / len(status.teams)
                best = format_score(status.best.score if status.best else None)
                line = f"{status.state}: {used:.0%} of the budget used, best score {best}"
                show(f"{format_duration(pulse - start):>7}  {line}")
