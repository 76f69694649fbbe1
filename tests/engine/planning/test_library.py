"""Planning and running from another program's event loop, with no `pat` command."""

import asyncio
import re
import subprocess
import sys

import grimp
import pytest

from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import Plan
from pat_tui.engine.planning.runs import plan_run
from pat_tui.engine.run.driver import Job, run_job
from pat_tui.host.folders import PACKAGE
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from tests.support.lab import write_task
from tests.support.scripted import steps, submit

SCRIPT = """
import asyncio, signal, sys
from pathlib import Path

from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import Plan
from pat_tui.engine.planning.runs import plan_run
from pat_tui.engine.run.driver import Job, run_job
from pat_tui.store.folder import new_folder

async def main(task, out, url):
    handlers = []
    install, signal.signal = signal.signal, lambda *handler: handlers.append(handler)
    options = RunOptions(task, agents=2, turns=1, machine=MachineOptions(server=url))
    spec = await plan_run(options, confirm=lambda question: False)
    with new_folder(Path(out), "run", [spec.task]) as folder:
        await run_job(Job(folder=folder, plan=Plan.of_run(spec)))
    signal.signal = install
    assert handlers == [], handlers

asyncio.run(main(*sys.argv[1:]))
assert "pat_tui.cli" not in sys.modules
"""


def test_a_run_prints_nothing_and_installs_no_signal_handler(lab, serve):
    """In a process of its own, since conftest.py sends the engine's progress to the terminal."""
    server = serve(steps(submit(2.5)))
    command = [sys.executable, "-P", "-c", SCRIPT, write_task(lab.task), lab.run_folder, server.url]
    done = subprocess.run(command, env=lab.environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    (status,) = ExperimentFolder(lab.run_folder).status().cells
    assert (status.state, status.best.score) == ("finished", 2.5)


async def test_a_run_that_is_cancelled_while_it_starts_leaves_no_task_running(lab, serve):
    machine = MachineOptions(server=serve(steps(submit(2.5))).url)
    options = RunOptions(str(write_task(lab.task)), agents=2, turns=1, machine=machine)
    plan, before = Plan.of_run(await plan_run(options, lambda _: False)), asyncio.all_tasks()
    running = asyncio.create_task(run_job(Job(folder=lab.run_folder, plan=plan)))
    while not (running.done() or RunFolder(lab.run_folder).log("podman").exists()):
        await asyncio.sleep(0)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() <= before


def test_no_engine_module_starts_a_loop_handles_a_signal_or_prints():
    forbidden = re.compile(r"\b(asyncio\.run|add_signal_handler|signal\.signal|print)\(")
    sources = sorted((PACKAGE / "engine").rglob("*.py"))
    assert sources
    assert [path for path in sources if forbidden.search(path.read_text())] == []


def test_planning_imports_nothing_that_runs_agents():
    graph = grimp.build_graph("pat_tui", cache_dir=None)
    for package in ("run", "health", "spend"):
        running = f"pat_tui.engine.{package}"
        assert not graph.chain_exists("pat_tui.engine.planning", running, as_packages=True)
