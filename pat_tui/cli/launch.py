"""Starting an engine in one of the three ways: with the console, headless or detached."""

import shlex
import signal

from pat_tui.cli.console import open_console
from pat_tui.cli.engine_process import detach, run_here
from pat_tui.cli.output.ending import show_ending
from pat_tui.cli.output.progress import narration
from pat_tui.cli.output.summary import show_plan
from pat_tui.cli.output.terminal import Mode, show
from pat_tui.domain.errors import PatError
from pat_tui.engine.run.driver import Job
from pat_tui.engine.spend.spend_limit import cap_of
from pat_tui.store.experiment import ExperimentFolder


def launch(job: Job, mode: Mode, dollars: float | None) -> None:
    folder, sweep = ExperimentFolder(job.folder), job.plan.is_sweep
    job = job.model_copy(update={"cap": cap_of(folder, job.plan, dollars)})
    show_plan(job.plan, job.cap, resuming=job.resuming)
    show(f"{'Sweep' if sweep else 'Run'}: {folder.path}")
    if mode == "headless":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # losing the terminal is no order to stop
        with narration(folder) as narrator:
            try:
                run_here(job, narrator.start)
            except PatError:
                # Other cells may have finished, so a sweep's failure is told with its standing.
                if not sweep or narrator.ident is None:
                    raise
    else:
        detach(job)
    # A sweep's command can be repeated when there is nothing left for it to start.
    if mode == "detach" and (not sweep or folder.has_engine()):
        show(f"Started. Open it with: pat watch {shlex.quote(str(folder.path))}")
        return
    if mode == "console":
        open_console(folder)
    show_ending(folder)
