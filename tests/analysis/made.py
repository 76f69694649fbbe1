"""Runs, sweeps and CSV files with known results."""

import random
from collections.abc import Iterable, Mapping
from pathlib import Path

from pat_tui.analysis import Report
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import Cell, RunSpec
from pat_tui.domain.experiment.teams import Shard, cell_seed
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.verdict import Verdict
from pat_tui.store.experiment import ExperimentFolder
from tests.support.stored_run import StoredRun, run_spec, stored_run

QUARTER = Usage(10_000, 8000, 2500)  # of the budget that run_spec gives


def spec_of(agents: int, team_size: int, /, *, model: str | None = None, **settings) -> RunSpec:
    own = ("task", "direction", "label", "failure_score", "when")
    spec = run_spec(agents, team_size, **{k: settings.pop(k) for k in own if k in settings})
    if model:
        settings["model"] = spec.model.model_copy(update={"name": model})
    return spec.model_copy(update=settings)


async def work(run: StoredRun, agent: str, *scores: float | None, gpu_seconds: float = 0.0) -> None:
    """A quarter of the budget for each score. None submits nothing. Four finish the agent."""
    for score in scores:
        await run.turn(agent, QUARTER, gpu_seconds=gpu_seconds)
        if score is not None:
            await run.score(agent, score)
    if len(scores) == 4:
        await run.writer.state(agent, "finished")


async def finished_run(
    path: Path, spec: RunSpec, results: Iterable[float | Verdict | None], gpu_seconds: float = 0.0
) -> Path:
    """Each agent spends its budget in one turn, and submits its result."""
    async with stored_run(path, spec) as run:
        for member, result in zip(spec.members, results, strict=True):
            await run.turn(member.agent, Usage(40_000, 32_000, 10_000), gpu_seconds=gpu_seconds)
            if result is not None:
                verdict = result if isinstance(result, Verdict) else Verdict("valid", result)
                await run.submit(member.agent, verdict)
        await run.finish()
    return path


async def finished_sweep(path: Path, shard: Shard, agents: int = 12, sizes=(1, 3, 12)) -> Path:
    """An agent's score depends only on its seed."""
    cells = []
    for size in sizes:
        name = f"k{size}"
        spec = spec_of(agents, size, seed=cell_seed(0, name), cell=Cell(name=name, shard=shard))
        cells.append(CellPlan(name=name, stage="only", spec=spec))
    plan = Plan(shard=shard, cells=tuple(cells))
    path.mkdir(parents=True)
    ExperimentFolder(path).write_plan(plan)
    for cell in plan.own_cells:
        scores = [random.Random(member.seed).uniform(1, 9) for member in cell.spec.members]
        await finished_run(path / cell.name, cell.spec, scores, gpu_seconds=0.1 * len(cell.name))
    return path


def sheet(path: Path, pools: Mapping[object, Iterable[object]], header="team_size,score") -> Path:
    """A key holds the cells before the score, as a tuple if there are several."""
    rows = [
        ",".join(map(str, (*(key if isinstance(key, tuple) else [key]), score)))
        for key, scores in pools.items()
        for score in scores
    ]
    path.write_text("\n".join([header, *rows, ""]))
    return path


def scores_of(report: Report, group: int = 0) -> list[float]:
    pool = report.groups[group].pool
    return sorted(pool.sign * pool.values)


def reasons(report: Report) -> dict[str, str]:
    return {team: entry.reason for entry in report.left_out for team in entry.teams}
