"""Child processes that cannot outlive pat, even when pat is ended by SIGKILL."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

# The program replaces the shell, leaving a watcher that reads a pipe from pat. The kernel closes
# that pipe however pat ends. Unlike a parent-death signal, this survives rootless Podman's change
# of user namespace, and can clean up afterwards.
_SCRIPT = """
watcher=$1 cleanup=$2; shift 2
exec 3<&0 4>&1 </dev/null >&2
setsid /bin/sh -c "$watcher" watcher $$ "$cleanup" &
exec "$@" 3<&- 4>&-
"""
# The watcher has its own process group, so it can kill the program's group and then clean up.
_WATCHER = """
trap '' TERM
read -r _ <&3
kill -TERM -$1 2>/dev/null
tries=0
while kill -0 $1 2>/dev/null && [ $((tries += 1)) -le 100 ]; do sleep 0.02; done
kill -KILL -$1 2>/dev/null
(eval "$2") 4>&-
"""


@asynccontextmanager
async def child_process(
    command: Sequence[str],
    *,
    log: Path | None = None,
    environment: Mapping[str, str] | None = None,
    cleanup: str = "",
    folder: Path | None = None,
) -> AsyncIterator["subprocess.Popen[bytes]"]:
    """Runs `command` until the block or pat ends, and then the shell command `cleanup`."""
    with open(log or os.devnull, "ab") as output:
        process = subprocess.Popen(
            ["/bin/sh", "-c", _SCRIPT, "pat-child", _WATCHER, cleanup, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=output,
            env=environment,
            cwd=folder,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        await asyncio.shield(asyncio.to_thread(_stop, process))


def _stop(process: "subprocess.Popen[bytes]") -> None:
    assert process.stdin is not None
    assert process.stdout is not None
    process.stdin.close()
    process.wait()
    with process.stdout:
        process.stdout.read()  # ends when the watcher has cleaned up


def log_tail(log: Path, lines: int = 5) -> str:
    """The end of a child's log, indented for an error message."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8192))
        text = file.read().decode(errors="replace")
    return "\n".join(f"  {line[:300]}" for line in text.strip().splitlines()[-lines:])
