"""Running the engine in this process, or in its own so that it outlives the terminal."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable

from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.domain.errors import BadInput, PatError
from pat_tui.engine.run.driver import Job, run_job
from pat_tui.host import progress
from pat_tui.host.key import api_key, keep_key
from pat_tui.store.folder import Folder


def run_here(job: Job, on_start: Callable[[], None]) -> None:
    """Runs the engine in this process. SIGINT and SIGTERM stop it, so that it can be resumed."""

    async def run() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await run_job(job, on_start, stop)

    asyncio.run(run())


def detach(job: Job) -> None:
    """Starts the engine in a process of its own, and returns once turns have begun."""
    # -P keeps files in the current folder, which may be an agent's, from being imported.
    command = [sys.executable, "-P", "-m", __name__]
    pipe, key = subprocess.PIPE, api_key()
    engine = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
    assert engine.stdin is not None
    assert engine.stdout is not None
    try:
        with engine.stdin:
            engine.stdin.write(f"{json.dumps(key)}\n{job.model_dump_json()}".encode())
        with engine.stdout:
            reply = engine.stdout.readline()
    except KeyboardInterrupt:
        engine.terminate()
        engine.wait()
        raise
    if reply == b"ready\n":
        return
    if engine.wait() == 0:
        return  # stopped as it started
    if not reply:
        raise PatError("the engine ended as it started", "Run with --headless to see why.")
    cause, fix, status = json.loads(reply)
    raise (BadInput if status == BadInput.exit_status else PatError)(cause, fix)


def _main() -> None:
    """The detached engine. It reads the key and the job, and replies "ready" or with its error."""
    progress.report_to(TerminalProgress())
    keep_key(json.loads(sys.stdin.buffer.readline()))
    job = Job.model_validate_json(sys.stdin.buffer.read())

    def ready() -> None:
        with Folder(job.folder).started.open("ab") as log:
            os.dup2(log.fileno(), 2)
        try:
            os.write(1, b"ready\n")
        except BrokenPipeError:
            return  # whoever started the run has gone, which is no reason to end it
        finally:
            os.dup2(2, 1)

    try:
        run_here(job, ready)
    except PatError as error:
        print(json.dumps([error.cause, error.fix, error.exit_status]), flush=True)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    _main()
