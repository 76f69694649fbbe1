"""Puts `pat plan` to the test on teams that it has not seen.

docs/planning.md has the results. Exits 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads

import resource
import subprocess
import sys

import click
import numpy as np

from benchmarks.figures import missed, table, target
from pat_tui.analysis.planning.power import verdict_chances
from tests.analysis.planning import recorded
from tests.analysis.planning.recorded import llamea, planned, replayed, result_of
from tests.support.lab import PAT

BUDGET = 500


def _mean(values) -> str:
    return f"{np.mean(values):.4f} ± {np.std(values, ddof=1) / len(values) ** 0.5:.4f}"


def _held_out(splits: int) -> None:
    rows = [recorded.on_halves(llamea(), seed, BUDGET) for seed in range(splits)]
    result, plain, full, promise = np.array(rows).T
    table(
        f"LLaMEA: planned on 96 teams, replayed on the rest, {splits} splits (± standard error)",
        [
            ["The recommended plan, 500 attempts", _mean(result)],
            ["The best plain plan, 500 attempts", _mean(plain)],
            ["12 full runs, 1,200 attempts", _mean(full)],
            ["The promise less the result", _mean(promise - result)],
        ],
    )
    target("lead over 12 full runs", np.mean(result - full), least=0)
    target("lead over the best plain plan", np.mean(result - plain), least=1e-9)
    target("size of the promise's signed mean error", abs(np.mean(promise - result)), most=0.02)


def _simulated(splits: int) -> None:
    rows, leads = [], {}
    for make in (recorded.late_luck, recorded.lottery, recorded.settled):
        truth = make(np.random.default_rng(0), 20_000)
        for teams in (24, 96):
            pilots = (make(np.random.default_rng([teams, i]), teams) for i in range(splits // 2))
            plans = [planned(pilot, BUDGET) for pilot in pilots]
            best = [each.recommended for each in plans]
            results = np.array([result_of(each, truth) for each in best])
            lead = results - [result_of(each.fixed, truth) for each in plans]
            covered = [b.low <= result <= b.high for b, result in zip(best, results, strict=True)]
            error = _mean([each.expected_best for each in best] - results)
            shares = (f"{np.mean(each):.0%}" for each in ([bool(b.keep) for b in best], covered))
            rows.append([make.__name__, teams, *shares, _mean(lead), error])
            leads[make, teams] = np.mean(lead)
    header = ["Curves", "Teams", "With rounds", "Covered", "Lead over plain", "Promise less truth"]
    table(f"Simulated curves, {splits // 2} pilots each", [header, *rows])
    noise = [lead for (make, _), lead in leads.items() if make is not recorded.settled]
    target("least lead over the best plain plan where early rank is noise", min(noise), least=0)


def _coverage(splits: int) -> None:
    curves, rows = llamea(), []
    for teams in (24, 96):
        covered = []
        for seed in range(splits // 2):
            pilot = curves[np.random.default_rng(seed).integers(len(curves), size=teams)]
            plan = planned(pilot, BUDGET).recommended
            keep = [(cut.teams, cut.at) for cut in plan.keep]
            truth = replayed(curves, plan.teams, plan.per_agent, keep)
            covered.append(plan.low <= truth <= plan.high)
        rows.append([f"{teams} teams", f"{np.mean(covered):.0%}"])
    table(f"Coverage on {splits // 2} pilots drawn from all 192 LLaMEA curves", rows)


def _verdicts(splits: int) -> None:
    rows, errors = [], []
    for size, agents, lead in ((2, 40, 1.2), (5, 50, 1.8), (5, 200, 1.6), (10, 100, 2.2)):
        random = np.random.default_rng(size)
        pilots = {1: random.normal(0, 1, 500), size: random.normal(lead, 1, 500)}
        said = verdict_chances(pilots, agents)[size]
        real = recorded.verdict_rate(pilots, agents, 3 * splits)
        rows.append([f"1 and {size}", agents, f"{said:.0%}", f"{real:.0%}"])
        errors.append(abs(said - real))
    table("The chance of a verdict", [["Sizes", "Agents", "Planned", "In real reports"], *rows])
    target("largest error in the chance of a verdict", max(errors), most=0.12)


def _speed(_: int) -> None:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [*PAT, "plan", str(recorded.LLAMEA), "--budget", str(BUDGET)]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    target("CPU seconds for the command, with its imports", seconds, most=5)


_PARTS = {
    "held-out": _held_out,
    "simulated": _simulated,
    "coverage": _coverage,
    "verdicts": _verdicts,
    "speed": _speed,
}


@click.command()
@click.argument("parts", type=click.Choice(list(_PARTS)), nargs=-1)
@click.option("--splits", type=click.IntRange(4), default=60, help="Of the LLaMEA curves. [60]")
def main(parts, splits):
    """With no PARTS, runs them all."""
    for part in parts or _PARTS:
        _PARTS[part](splits)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
