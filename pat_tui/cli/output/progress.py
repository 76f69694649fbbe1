"""Printing what happens in a headless run or sweep."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration, format_score, plural
from pat_tui.host.clock import CLOCK
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.queries.activity import PROBLEMS, Bookmark
from pat_tui.store.reader import Reader

_RUN_PULSE_SECONDS, _SWEEP_PULSE_SECONDS = 15.0, 60.0


@contextmanager
def narration(folder: ExperimentFolder) -> Iterator[threading.Thread]:
    """In a thread, so that a terminal or a pipe that is not being read cannot stall the engine."""
    ended, since = threading.Event(), {}
    for run in folder.runs():
        with Reader(run) as reader:
            since[run.path] = reader.bookmark()
    narrator = threading.Thread(target=_narrate, args=(folder, since, ended))
    try:
        yield narrator
    finally:
        ended.set()
        if narrator.is_alive():
            narrator.join()


def _narrate(
    folder: ExperimentFolder, seen: Mapping[Path, Bookmark], ended: threading.Event
) -> None:
    """Of a sweep's many events, it tells only what went wrong and what was ordered."""
    sweep, since = folder.is_sweep, dict(seen)
    every = _SWEEP_PULSE_SECONDS if sweep else _RUN_PULSE_SECONDS
    start = pulse = CLOCK.now()

    def say(at: float, line: str) -> None:
        show(f"{format_duration(max(0, round(at - start))):>7}  {line}")

    with suppress(OSError, PatError), ExitStack() as stack:
        readers = {run.path: stack.enter_context(Reader(run)) for run in folder.runs()}
        last = False
        while not last:
            last = ended.wait(2.0 if sweep else 0.5)
            for path, reader in readers.items():
                events, since[path] = reader.activity(since.get(path, Bookmark()))
                for event in events:
                    if not sweep:
                        say(event.at, str(event))
                    elif event.kind in (*PROBLEMS, "command"):
                        say(event.at, f"{path.name} {event}")
            if CLOCK.now() > pulse + every and not last:
                with suppress(OSError, PatError):  # its folder may have been moved for a while
                    say(pulse := CLOCK.now(), _pulse(folder))


def _pulse(folder: ExperimentFolder) -> str:
    status = folder.status()
    if folder.is_sweep:
        standing = status.progress
    elif (run := status.cells[0]).live and run.error:
        return f"paused: {one_line(run.error, 1000)}"
    else:
        standing = f"best score {format_score(run.best.score if run.best else None)}"
    used = f"{status.budget_used:.0%} of the budget used"
    tokens = plural(status.tokens_so_far, "token")
    spent = f", {status.spending} spent" if status.spending else ""
    return f"{status.state}: {used}, {tokens} generated, {standing}{spent}"
