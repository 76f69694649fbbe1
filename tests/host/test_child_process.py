import asyncio
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from pat_tui.host.child_process import child_process, log_tail

PARENT = """
import asyncio, sys
from pathlib import Path
from pat_tui.host.folders import private_folder
from pat_tui.host.child_process import child_process

async def main():
    log, script = sys.argv[1:]
    async with private_folder() as folder, child_process(["sh", "-c", script], log=Path(log)):
        print(folder, flush=True)
        await asyncio.Event().wait()

asyncio.run(main())
"""


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def test_children_and_their_folder_end_when_the_parent_is_killed(tmp_path):
    log = tmp_path / "child.log"
    script = "trap '' TERM; sleep 600 & echo ready; wait"
    command = [sys.executable, "-c", PARENT, log, script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        try:
            folder = Path(parent.stdout.readline().strip())
            await until(log.read_text)
            family = psutil.Process(parent.pid).children(recursive=True)
            assert len(family) == 5  # two children, their watchers, and a grandchild
            assert folder.is_dir()
        finally:
            parent.kill()
    await until(lambda: not any(map(alive, family)))
    assert not folder.exists()


async def test_the_child_may_end_politely_before_the_cleanup_runs(tmp_path):
    log = tmp_path / "child.log"
    script = "trap 'sleep 0.1; echo ended; exit 7' TERM; echo ready; while :; do :; done"
    async with child_process(["sh", "-c", script], log=log, cleanup="echo cleaned") as child:
        await until(log.read_text)
    assert child.returncode == 7
    assert log.read_text().split() == ["ready", "ended", "cleaned"]


async def test_cancellation_ends_the_child_and_cleans_up(tmp_path):
    log, started = tmp_path / "child.log", asyncio.Future()

    async def hold():
        async with child_process(["sleep", "600"], log=log, cleanup="echo cleaned") as child:
            started.set_result(child)
            await asyncio.Event().wait()

    task = asyncio.create_task(hold())
    child = await started
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert child.returncode is not None
    assert "cleaned" in log.read_text()


async def test_a_program_that_cannot_start_says_so_in_its_log(tmp_path):
    log = tmp_path / "child.log"
    async with child_process([str(tmp_path / "absent")], log=log) as child:
        await until(child.poll)
    assert child.returncode == 127
    assert "absent" in log_tail(log)


def test_a_logs_tail_is_short_whatever_it_holds(tmp_path):
    log = tmp_path / "child.log"
    log.write_bytes(b"early\n" * 10_000 + b"x" * 1000 + b"\n\xfflast\n\n")
    assert log_tail(log, lines=2) == f"  {'x' * 300}\n  \ufffdlast"
