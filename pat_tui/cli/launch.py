"""Starting an engine in one of the three ways: with the console, headless or detached."""

import asyncio
import shlex
import signal

from pat_tui.cli.commands.watch import open_console
from pat_tui.cli.output.progress import narration
from pat_tui.cli.output.summary import show_plan, show_standing
from pat_tui.cli.output.sweep_summary import show_sweep_standing
from pat_tui.cli.output.terminal import Mode, show
from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.engine.run.detached import detach
from pat_tui.engine.run.driver import Job, drive
from pat_tui.engine.spend.spend_limit import cap_of
from pat_tui.store.folder import RunFolder
from pat_tui.store.queries.summaries import read_sweep_status
from pat_tui.store.reader import Reader
from pat_tui.store.sweeps import SweepFolder

_TEAMS_SHOWN = 10


def launch(job: Job, mode: Mode, dollars: float | None) -> None:
    folder = RunFolder(job.folder) if isinstance(job.plan, RunSpec) else SweepFolder(job.folder)
    job = job.model_copy(update={"cap": cap_of(folder, job.plan, dollars)})
    show_plan(job.plan, job.cap, resuming=job.resuming)
    show(f"{'Run' if isinstance(folder, RunFolder) else 'Sweep'}: {folder.path}")
    if mode == "headless":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # losing the terminal is no order to stop
        with narration(folder) as narrator:
            try:
                asyncio.run(drive(job, narrator.start))
            except PatError:
                # Other cells may have finished, so a sweep's failure is told with its standing.
                if isinstance(folder, RunFolder) or narrator.ident is None:
                    raise
    else:
        detach(job)
    # A sweep's command can be repeated when there is nothing left for it to start.
    if mode == "detach" and (isinstance(folder, RunFolder) or folder.has_engine()):
        show(f"Started. Open it with: pat watch {shlex.quote(str(folder.path))}")
        return
    if mode == "console":
        open_console(folder)
    show_ending(folder)


def show_ending(folder: RunFolder | SweepFolder) -> None:
    wait_if_stopping(folder)
    show()
    if isinstance(folder, SweepFolder):
        show_sweep_standing(sweep := read_sweep_status(folder))
        statuses = sweep.cells
    else:
        with Reader(folder) as reader:
            statuses = (reader.status(),)
            show_standing(statuses[0], reader.spec, _TEAMS_SHOWN)
    for status in statuses:
        if status.state == "failed":
            raise PatError(status.error or "the run failed")


def wait_if_stopping(folder: RunFolder | SweepFolder) -> None:
    for run in folder.runs():
        with Reader(run) as reader:
            if reader.stopping():
                run.wait_for_engine()
    if isinstance(folder, SweepFolder) and not read_sweep_status(folder).live:
        folder.wait_for_engine()
