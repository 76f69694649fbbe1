"""Curves as a table of teams by attempts, and a replay that shares no code with the planner."""

import csv
from pathlib import Path

import numpy as np

from pat_tui.analysis.compare.comparisons import compare
from pat_tui.analysis.planning.from_csv import pilot_of_files
from pat_tui.analysis.planning.power import matches_of
from pat_tui.analysis.planning.recommendation import Recommendation, recommend
from pat_tui.analysis.planning.schedule import Allowance

LLAMEA = Path(__file__).with_name("llamea-curves.csv")
ATTEMPTS = 100


def llamea() -> np.ndarray:
    """Each team's best score after each attempt, and zero before it has one."""
    teams = {}
    for row in csv.DictReader(LLAMEA.read_text().splitlines()):
        curve = teams.setdefault(row["team"], np.zeros(ATTEMPTS))
        curve[int(row["spent"]) - 1] = float(row["score"] or 0)
    return np.maximum.accumulate(list(teams.values()), axis=1)


def late_luck(random: np.random.Generator, teams: int) -> np.ndarray:
    """Every team's score is replaced by a higher, unrelated one at attempts 30 and 80."""
    scores = np.zeros((teams, ATTEMPTS))
    for attempt, level in ((1, 0.1), (30, 0.3), (80, 0.5)):
        scores[:, attempt - 1] = level + 0.2 * random.random(teams)
    return np.maximum.accumulate(scores, axis=1)


def lottery(random: np.random.Generator, teams: int) -> np.ndarray:
    """Every attempt is an independent draw, and attempts get better with time."""
    scores = random.normal(np.linspace(0.2, 0.4, ATTEMPTS), 0.05, (teams, ATTEMPTS))
    return np.maximum.accumulate(scores, axis=1)


def settled(random: np.random.Generator, teams: int) -> np.ndarray:
    """A team's first attempt shows how good it is, and it goes on to twice that."""
    quality = random.normal(0.3, 0.05, (teams, 1))
    return quality * (1 + np.arange(ATTEMPTS) // 9 / 11) + random.normal(0, 0.005, (teams, 1))


def as_csv(curves: np.ndarray, ends=None, team_size: int = 1) -> str:
    rows = ["team,team_size,spent,score"]
    for team, curve in enumerate(curves):
        end = len(curve) if ends is None else ends[team]
        attempts = {*np.flatnonzero(np.diff(curve[:end], prepend=0)), end - 1}
        rows += [f"t{team},{team_size},{at + 1},{curve[at]:.6f}" for at in sorted(attempts)]
    return "\n".join(rows) + "\n"


def replayed(curves, teams, per_agent, keep=(), runs=2000) -> float:
    """The mean result of runs whose teams are drawn from `curves`, with replacement."""
    alive = np.random.default_rng(7).integers(len(curves), size=(runs, teams))
    best = np.full(runs, -np.inf)
    for kept, at in (*keep, (1, per_agent)):
        scores = curves[alive, int(at) - 1]
        best = np.maximum(best, scores.max(axis=1))
        places = np.sort(np.argsort(-scores, axis=1, kind="stable")[:, :kept], axis=1)
        alive = np.take_along_axis(alive, places, axis=1)
    return float(best.mean())


def result_of(plan, curves) -> float:
    return replayed(curves, plan.teams, plan.per_agent, [(c.teams, c.at) for c in plan.keep])


def planned(curves: np.ndarray | str, budget: float, **reading) -> Recommendation:
    text = curves if isinstance(curves, str) else as_csv(curves)
    return recommend(pilot_of_files([("curves.csv", text)], **reading), Allowance(budget))


def on_halves(curves: np.ndarray, seed: int, budget: int) -> tuple[float, float, float, float]:
    """On unseen teams: the plan, the plain plan and 12 full runs. Then the plan's promise."""
    seen, unseen = np.split(np.random.default_rng(seed).permutation(curves), 2)
    found = planned(seen, budget)
    plans = (found.recommended, found.fixed)
    assert all(plan.spent <= budget for plan in plans)
    results = (result_of(plan, unseen) for plan in plans)
    return *results, replayed(unseen, 12, ATTEMPTS), found.recommended.expected_best


def verdict_rate(pools: dict[int, np.ndarray], agents: int, reports: int) -> float:
    """How often the report's own rule gives a verdict on sweeps drawn from these large pools."""
    random, verdicts = np.random.default_rng(3), 0
    for _ in range(reports):
        scores = {size: random.choice(pool, agents // size) for size, pool in pools.items()}
        verdicts += any(each.verdict != "unclear" for each in compare(matches_of(scores)))
    return verdicts / reports
