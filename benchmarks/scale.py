"""What grows when a sweep is ten times as large. All is real but the model, which is scripted."""

import compileall
import ctypes
import os
import random
import tempfile
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

import psutil

from benchmarks.console import Terminal
from benchmarks.figures import table, target
from pat_tui.host.folders import PACKAGE, remove_tree
from pat_tui.store.experiment import ExperimentFolder
from tests.support.lab import Lab, wait_until
from tests.support.scripted import Say, call, scripted_server, shell, submit
from tests.support.sweeps import rows, sweep_arguments

_USUAL, _TIMES = 100, 10
_TEAM_SIZES, _TURNS = (1, 2, 5, 10, 20), 100
_LINEAR, _BOUNDED = 1.3 * _TIMES, 1.5  # the most that may pass for each, as a ratio
_LIVE_STATUS_SECONDS = 15
_MB = 10**6
_PR_SET_CHILD_SUBREAPER = 36

_THOUGHT = "The last change helped a little, so I will look at what else could move. " * 3
_IDEA = "Tighten the grid, then polish each radius in turn. " * 12
_COMMANDS = ("ls -l", "cat answer", "seq 150", "echo tried >> notes; wc -l notes")

# Each command's words, and the CPU seconds that it may take. With none, it may grow linearly.
_READINGS = {
    "status": ("status {sweep}", 1),
    "status --json": ("status {sweep} --json", 1),
    "report": ("report {sweep}", 3),
    "report --json": ("report {sweep} --json", 3),
    "report --html": ("report {sweep} --html {out}/report.html", 10),
    "export csv": ("export {sweep} --format csv --out {out}/teams.csv", None),
    "export jsonl": ("export {sweep} --format jsonl --out {out}/all.jsonl", None),
    "export atif": ("export {sweep} --format atif --out {out}/atif", None),
}


@dataclass
class _Cost:
    wall: float
    cpu: float

    def __str__(self):
        return f"{self.cpu:.2f} ({self.wall:.2f})"


@dataclass
class _Sweep:
    """`others` is the CPU time of all that the engine led to: Podman, containers and verifiers."""

    wall: float = 0.0
    engine: float = 0.0
    others: float = 0.0
    memory: int = 0
    files: int = 0
    log: int = 0
    disk: int = 0
    live: list[_Cost] = field(default_factory=list)


def _script(asked):
    """Each turn has a seed of its own. Submissions are few, since each starts a container."""
    dice = random.Random(asked.body["seed"])
    chance = dice.random()
    in_team = any(tool["function"]["name"] == "forum_post" for tool in asked.body["tools"])
    if chance < 0.002:
        reply = submit(dice.gauss(50, 10))
    elif chance < 0.06 and in_team:
        reply = call("forum_post", title=f"Idea {dice.randrange(10**6)}", body=_IDEA)
    elif chance < 0.11 and in_team:
        reply = call("forum_list")
    elif chance < 0.26 and in_team:
        reply = call("forum_read", id=dice.randint(1, 5))
    else:
        reply = shell(dice.choice(_COMMANDS))
    return Say(reply.calls, _THOUGHT, tokens=dice.randint(50, 150))


def _timed(lab, *arguments):
    began, before = time.monotonic(), _reaped_cpu()
    lab.pat(*arguments)
    return _Cost(time.monotonic() - began, _reaped_cpu() - before)


def _reaped_cpu():
    times = os.times()
    return times.children_user + times.children_system


def _reap(but):
    for child in psutil.Process().children():
        if child.pid != but:
            os.waitpid(child.pid, os.WNOHANG)


def _look(lab, engine, sweep):
    status = Path(f"/proc/{engine.pid}/status").read_text()
    if peak := status.partition("VmHWM:")[2].split():
        sweep.memory = int(peak[0]) * 1024
    with suppress(psutil.Error, FileNotFoundError):  # it may be ending
        sweep.files = max(sweep.files, engine.num_fds())
        sweep.log = max([sweep.log, *(f.stat().st_size for f in lab.run_folder.glob("*/*-wal"))])


def _sweep(lab, agents):
    # A container's monitor leaves its parent. Adopting it is the only way to count its time.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    options = {"agents": agents // len(_TEAM_SIZES), "team_sizes": ",".join(map(str, _TEAM_SIZES))}
    options |= {"turns": _TURNS, "slots": 16, "context": 8192, "headless": True}
    with scripted_server(_script, keep=False) as server:
        sweep, began, before = _Sweep(), time.monotonic(), _reaped_cpu()
        process = lab.spawn(*sweep_arguments(lab, server, **options))
        engine = psutil.Process(process.pid)
        while engine.status() != psutil.STATUS_ZOMBIE:
            _look(lab, engine, sweep)
            due = time.monotonic() > began + _LIVE_STATUS_SECONDS * (len(sweep.live) + 1)
            if due and ExperimentFolder(lab.run_folder).is_sweep:
                sweep.live.append(_timed(lab, "status", lab.run_folder))
            _reap(but=engine.pid)
            time.sleep(1)
        sweep.wall, sweep.engine = time.monotonic() - began, sum(engine.cpu_times()[:2])
        assert process.wait() == 0, (lab.folder / "output").read_text()
    wait_until(lambda: not lab.processes())
    _reap(but=None)
    sweep.others = _reaped_cpu() - before - sweep.engine - sum(cost.cpu for cost in sweep.live)
    sweep.disk = sum(path.lstat().st_blocks * 512 for path in lab.run_folder.rglob("*"))
    assert _count(lab, "turns") == agents * _TURNS
    return sweep


def _count(lab, name):
    return sum(count for _, count in rows(lab, f"SELECT count(*) FROM {name}"))


def _first_screen(lab):
    """Its CPU time may include a moment of idling after the screen came."""
    with closing(Terminal(lab)) as terminal:
        shown = terminal.changed(r"(?s)number-k20 +\S* ?finished.*Best of N in", None, 1.5)
        return _Cost(shown - terminal.started, sum(terminal.process.cpu_times()[:2]))


def _reading(lab, words):
    out = lab.folder / "out"
    out.mkdir()
    cost = _timed(lab, *(word.format(sweep=lab.run_folder, out=out) for word in words.split()))
    remove_tree(out)
    return cost


def _middle(costs):
    return _Cost(median(cost.wall for cost in costs), median(cost.cpu for cost in costs))


def _compare_sweeps(labs, usual, large):
    lines = [
        (name.capitalize(), *(_count(lab, name) for lab in labs), None)
        for name in ("agents", "turns", "posts", "reads", "verdicts")
    ]
    lines += [
        ("Wall seconds", usual.wall, large.wall, None),
        ("Engine's CPU seconds", usual.engine, large.engine, _LINEAR),
        ("Its children's CPU seconds", usual.others, large.others, _LINEAR),
        ("Disk, MB", usual.disk / _MB, large.disk / _MB, _LINEAR),
        ("Largest write-ahead log, MB", usual.log / _MB, large.log / _MB, None),
        ("Engine's peak memory, MB", usual.memory / _MB, large.memory / _MB, _BOUNDED),
        ("Engine's most open files", usual.files, large.files, _BOUNDED),
    ]
    cells = [(name, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.1f}") for name, a, b, _ in lines]
    table("The sweep", [("", "Usual", "Ten times", "Ratio"), *cells])
    for name, a, b, most in lines:
        if most:
            target(f"{name}, as a ratio", b / a, most=most)


def _compare_readings(labs, sweeps, repeats):
    lines = [("status, while live", *(_middle(sweep.live) for sweep in sweeps), 1)]
    for name, (words, most) in _READINGS.items():
        passes = [[_reading(lab, words) for lab in labs] for _ in range(repeats)]
        lines.append((name, *map(_middle, zip(*passes, strict=True)), most))
    passes = [[_first_screen(lab) for lab in labs] for _ in range(repeats)]
    lines.append(("watch, first screen", *map(_middle, zip(*passes, strict=True)), 3))
    cells = [(name, a, b, f"{b.cpu / a.cpu:.1f}") for name, a, b, _ in lines]
    table("Reading it: CPU seconds (wall)", [("pat", "Usual", "Ten times", "Ratio"), *cells])
    for name, usual, large, most in lines:
        if most:
            target(f"CPU seconds of {name}", large.cpu, most=most)
        else:
            target(f"{name}, as a ratio", large.cpu / usual.cpu, most=_LINEAR)


def main(repeats):
    """Each sweep runs once. Only the reading of it is repeated."""
    compileall.compile_dir(PACKAGE, quiet=1)  # as installing pat does
    with (
        tempfile.TemporaryDirectory() as first,
        tempfile.TemporaryDirectory() as second,
        closing(Lab(Path(first))) as usual,
        closing(Lab(Path(second))) as large,
    ):
        sweeps = _sweep(usual, _USUAL), _sweep(large, _USUAL * _TIMES)
        _compare_sweeps((usual, large), *sweeps)
        _compare_readings((usual, large), sweeps, repeats)
