"""A small run with something for every pane, the same to the last digit each time."""

from pathlib import Path

from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import Cell
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.inference.chat import Message, Usage
from pat_tui.domain.machine import Gpu, MachineSample, ReplicaSample, ServingSample
from pat_tui.domain.units import GIB
from pat_tui.domain.verdict import Verdict
from pat_tui.store.experiment import ExperimentFolder
from tests.support.stored_run import StoredRun, run_spec, stored_run

_SCORES = {
    "a1": [1.8, 2.05, 2.05, 2.1, 2.1],
    "a4": [1.9, 2.2, 2.41, 2.52, 2.635983084],
    "a7": [2.0, 2.3, 2.3, 2.3, 2.35],
}
_ADVICE = """Start from a hex grid, then polish the radii:
```python
def polish(circles, steps=200):
    return minimize(overlap, circles, method="SLSQP")  # slow but sure
```
Corners matter most."""


async def fill(run: StoredRun) -> None:
    """For four teams of three."""
    opening = [Message("system", "You are one of three."), Message("user", "Pack 26 circles.")]
    await run.writer.messages("a4", 0, opening)
    for step in range(5):
        for agent, scores in _SCORES.items():
            await _attempt(run, agent, step, scores[step])
    await run.post("a4", "Hex grid, then SLSQP", _ADVICE, score=2.52)
    await run.post("a1", "Stuck at 2.1", "Random restarts do not help.", score=2.1)
    await run.post("a6", "Is 26 the real count?", "Yes.")
    await run.act("a5", ("forum_read", {"id": 1}, "#1 by a4"))
    await run.score("a5", 2.2)
    for reader in ("a5", "a6"):
        await run.read(reader, 1)
    await run.score("a5", 2.6)
    await run.post("a5", "That gave me 2.6", "Thanks.", score=2.6, reply_to=1)
    await run.act("a4", ("shell", {"command": "python3 search.py --restarts 500"}, None))
    await run.writer.changes(Change(Command(action="pause", target="t1")))
    for agent in ("a1", "a2", "a3"):
        await run.writer.state(agent, "paused")
    await run.writer.changes(Change(Command(action="exclude", target="t4", reason="wrong prompt")))
    run.writer.incident("replica 2 stopped answering, and was restarted")
    for reading in range(30):
        await run.writer.machine(_sample(reading), {"a5": 0, "a7": 0})


async def sample_sweep(path: Path) -> ExperimentFolder:
    """Finished, with twelve agents at each of three sizes."""
    cells = []
    for size in (1, 2, 4):
        name = f"circle-packing-k{size}"
        spec = run_spec(12, size).model_copy(update={"cell": Cell(name=name)})
        cells.append(CellPlan(name=name, stage="", spec=spec))
        async with stored_run(path / name, spec) as run:
            for number in range(1, 13):
                await run.turn(f"a{number}", Usage(0, 0, 10_000))
                await run.score(f"a{number}", 2 + size / 20 + number * 7 % 13 / 32)
            if size == 2:
                run.writer.incident("[red]" + "A long story. " * 40 + "the end")
            await run.writer.machine(_sample(size))
            await run.finish()
    sweep = ExperimentFolder(path)
    sweep.write_plan(Plan(shard=Shard(), cells=tuple(cells)))
    return sweep


async def _attempt(run: StoredRun, agent: str, step: int, score: float) -> None:
    source = f"import numpy as np\n\nSTEPS = {100 * (step + 1)}\n\nprint(pack(STEPS))\n"
    await run.act(
        agent,
        ("write_file", {"path": "solution.py", "content": source}, "Wrote solution.py."),
        ("submit", {}, f"Score: {score}."),
        reasoning="More steps should close the gaps.",
        text="Trying a longer search." if step % 2 else "",
        tokens=1500,
    )
    await run.submit(agent, Verdict("valid", score, "26 circles fit."), {"solution.py": source})


def _sample(reading: int) -> MachineSample:
    busy = 60 + reading * 7 % 40
    gpus = tuple(Gpu(n, f"u{n}", "NVIDIA H100", busy - n, 61 * GIB, 80 * GIB) for n in (0, 1))
    usage = Usage(9000 * reading, 8400 * reading, 700 * reading + 10 * reading**2)
    replicas = tuple(ReplicaSample(n + 1, (f"u{n}",), 4, 4 - n, usage) for n in (0, 1))
    return MachineSample(busy / 3, 41 * GIB, 128 * GIB, gpus, ServingSample(replicas, 2, 3 * GIB))
