"""Puts the report's intervals and verdicts to the test on scores whose truth is known.

docs/statistics.md has the results. Exits 1 if a target is missed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: the cells run side by side

import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial

import click
import numpy as np
from scipy.special import ndtri

from benchmarks.figures import missed, table, target
from pat_tui.analysis.compare.comparisons import compare
from pat_tui.analysis.compare.matches import form_series, size_matches
from pat_tui.analysis.data.outcomes import Cohort, Cost, TeamOutcome
from pat_tui.analysis.stats.curves import curve, estimate
from pat_tui.analysis.stats.groups import form_groups
from pat_tui.analysis.stats.score_pool import ScorePool
from pat_tui.domain.verdict import Direction


def _zeros(share: float) -> Callable:
    """Failures score zero, and the rest are normal around five."""
    return lambda u: np.where(u <= share, 0, 5 + ndtri(np.clip((u - share) / (1 - share), 1e-7, 1)))


# Each is a quantile function, so one definition gives both the samples and the truth.
SCORES = {
    "normal": ndtri,
    "70% zeros": _zeros(0.7),
    "90% zeros": _zeros(0.9),
    "hard ceiling": lambda u: np.minimum(ndtri(u), 0.5),
    "soft ceiling": np.log,
    "lognormal": lambda u: np.exp(ndtri(u)),
}
LIMIT = "lognormal"


@cache
def truth(scores: str, n: int) -> float:
    """The best of n is the quantile of U^(1/n), averaged here over a fine grid of U."""
    grid = (np.arange(1_000_000) + 0.5) / 1_000_000
    return float(SCORES[scores](grid ** (1 / n)).mean())


@dataclass(frozen=True)
class Coverage:
    """By N, over the pools whose scores differ. `unbounded` of those got no finite interval."""

    pools: int
    unbounded: int
    best: np.ndarray
    width: np.ndarray
    gain: np.ndarray
    saturation: np.ndarray


def counts(size: int) -> list[int]:
    return [1, max(1, size // 5), size // 2, size]


def coverage(scores: str, size: int, pools: int) -> Coverage:
    random = np.random.default_rng([list(SCORES).index(scores), size])
    varied = [pool for pool in SCORES[scores](random.random((pools, size))) if np.ptp(pool)]
    curves = [curve(ScorePool.of_scores(pool), counts=counts(size)) for pool in varied]

    def bounds(of: Callable) -> np.ndarray:
        return np.array([[(of(p).low, of(p).high) for p in points] for points in curves], float)

    def covered(ends: np.ndarray, true: np.ndarray, slack: float = 0) -> np.ndarray:
        return ((ends[..., 0] - slack <= true) & (true <= ends[..., 1] + slack)).mean(axis=0)

    best, true = bounds(lambda p: p.estimate), np.array([truth(scores, n) for n in counts(size)])
    gains = true - true[0]
    return Coverage(
        pools=len(varied),
        unbounded=int((~np.isfinite(best).all(axis=(1, 2))).sum()),
        best=covered(best, true),
        width=(best[..., 1] - best[..., 0]).mean(axis=0),
        gain=covered(bounds(lambda p: p.gain), gains),
        # At a hard ceiling the truth and its upper bound are both 100% but for rounding.
        saturation=covered(bounds(lambda p: p.saturation), gains / gains[-1], slack=1e-6),
    )


def verdict_rates(
    scores: str, lead: float, reports: int, agents: int = 100, sizes=(1, 2, 5, 10)
) -> tuple[float, float, float]:
    """The shares of reports with a win for teams over solo agents, with any verdict at all, and
    with a win for teams by the intervals taken alone. A team is the best of its solo draws, plus
    `lead`. Every agent spends the same tokens, so the comparisons at equal tokens count too."""
    random = np.random.default_rng([list(SCORES).index(scores), round(lead * 100)])
    claims = []
    for _ in range(reports):
        cohorts = []
        for size in sizes:
            draws = SCORES[scores](random.random((agents // size, size)))
            teams = draws.max(axis=1) + (lead if size > 1 else 0)
            samples = [TeamOutcome("", "", float(score), Cost(tokens=size)) for score in teams]
            cohorts.append(Cohort(None, None, size, Direction.MAXIMIZE, samples=samples))
        found = compare(size_matches(form_series(form_groups(cohorts))))
        solo = [c for c in found if c.kind == "solo"]
        claims.append(
            (
                any(c.verdict == "better" for c in solo),
                any(c.verdict != "unclear" for c in found),
                any(c.alone.low is not None and c.alone.low > 0 for c in solo),
            )
        )
    return tuple(np.mean(claims, axis=0))


def metric_coverage(size: int, pools: int) -> np.ndarray:
    """The metric is the score plus as much noise again, so its truth is the score's."""
    random = np.random.default_rng(size)
    hits = []
    for scores, noise in random.standard_normal((pools, 2, size)):
        pool = ScorePool.of_metric(scores, scores + noise, Direction.MAXIMIZE)
        found = ((estimate(pool, n), truth("normal", n)) for n in counts(size))
        hits.append([e.low <= true <= e.high for e, true in found])
    return np.mean(hits, axis=0)


def _percents(shares) -> list[str]:
    return [f"{share:.1%}" for share in shares]


def _intervals(workers, pools: int) -> None:
    cells = [(scores, size) for scores in SCORES for size in (10, 100)]
    results = workers.map(partial(coverage, pools=pools), *zip(*cells, strict=True))
    found = dict(zip(cells, results, strict=True))
    by_n = ["N = 1", "M/5", "M/2", "M"]
    table(
        "Coverage of the expected best",
        [["Scores", "M", "Pools", *by_n]]
        + [[*cell, c.pools, *_percents(c.best)] for cell, c in found.items()],
    )
    table(
        "Coverage of the variance gain and of saturation",
        [["Scores", "M", "Gain: M/5", "M/2", "M", "Saturation: M/5", "M/2"]]
        + [[*cell, *_percents([*c.gain[1:], *c.saturation[1:3]])] for cell, c in found.items()],
    )
    widths = {size: found["normal", size].width for size in (10, 100)}
    table(
        "Mean width on normal scores, in sd",
        [["M", *by_n]] + [[size, *(f"{w:.2f}" for w in width)] for size, width in widths.items()],
    )
    held = [c for (scores, _), c in found.items() if scores != LIMIT]
    target("pools with no finite interval", sum(c.unbounded for c in found.values()), most=0)
    target("least coverage", min(c.best.min() for c in held), least=0.85)
    target("greatest mean width", max(width.max() for width in widths.values()), most=2)
    target("mean width at N = 1, M = 100", widths[100][0], most=0.5)


def _verdicts(workers, pools: int, cells=(("normal", 0), ("normal", 1))) -> None:
    rates = workers.map(partial(verdict_rates, reports=pools), *zip(*cells, strict=True))
    found = dict(zip(cells, rates, strict=True))
    table(
        "Reports with a verdict",
        [["Scores", "Teams' lead", "Teams win", "Any verdict", "Teams win, unadjusted"]]
        + [[scores, f"{lead} sd", *_percents(r)] for (scores, lead), r in found.items()],
    )
    for (scores, lead), (wins, verdicts, _) in found.items():
        if lead:
            target(f"reports that find a lead of {lead} sd", wins, least=0.8)
        else:
            target(f"reports with any false verdict, {scores}", verdicts, most=0.1)


def _limits(workers, pools: int) -> None:
    sizes = (2, 3, 4, 5)
    small = workers.map(partial(coverage, "normal", pools=pools), sizes)
    table(
        "Coverage in small pools of normal scores",
        [["M", "N = 1", "N = M"]]
        + [[size, *_percents(c.best[[0, -1]])] for size, c in zip(sizes, small, strict=True)],
    )
    sweeps = ((10, (1, 2)), (20, (1, 2, 4)), (50, (1, 2, 5, 10)))
    without_lead = partial(verdict_rates, "normal", 0, pools)
    rates = list(workers.map(without_lead, *zip(*sweeps, strict=True)))
    table(
        "False verdicts with only five teams of the largest size",
        [["Agents", "Sizes", "Teams win", "Any verdict"]]
        + [[*sweep, *_percents(r[:2])] for sweep, r in zip(sweeps, rates, strict=True)],
    )
    target("reports on few teams with any false verdict", max(r[1] for r in rates), most=0.1)
    metrics = workers.map(partial(metric_coverage, pools=pools), (10, 100))
    table(
        "Coverage of a held-out metric",
        [["M", "N = 1", "M/5", "M/2", "M"]]
        + [[size, *_percents(shares)] for size, shares in zip((10, 100), metrics, strict=True)],
    )


_PARTS = {
    "intervals": _intervals,
    "verdicts": _verdicts,
    "skewed": partial(_verdicts, cells=(("90% zeros", 0), ("hard ceiling", 0))),
    "limits": _limits,
}


@click.command()
@click.argument("parts", type=click.Choice(list(_PARTS)), nargs=-1)
@click.option("--pools", type=click.IntRange(100), default=2000, help="In each cell. [2000]")
def main(parts, pools):
    """With no PARTS, runs intervals and verdicts."""
    with ProcessPoolExecutor(min(os.cpu_count() or 1, 12)) as workers:
        for part in parts or ("intervals", "verdicts"):
            _PARTS[part](workers, pools)
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
