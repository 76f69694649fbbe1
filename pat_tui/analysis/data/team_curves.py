"""Each team's best score against the budget that it had spent."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

from pat_tui.analysis.data.run_outcomes import LoadedRun
from pat_tui.domain.experiment.budget import Budget
from pat_tui.store.queries.trajectories import Mark, Trajectory

BudgetUnit = Literal["tokens", "turns", "seconds"]
CurveEnding = Literal["finished", "stopped", "unfinished"]


class Improvement(NamedTuple):
    """A new best, and what its agent had spent before and after the turn that submitted it.

    A budget of X includes it if `spent` <= X. A round at X includes it if `began` < X, since an
    agent waits only between turns.
    """

    began: float
    spent: float
    score: float


@dataclass(frozen=True)
class TeamCurve:
    """Amounts are for one agent. The curve is known from `start` to `end`, and no further.

    `ending` is "stopped" for a stop by a rule or a person, and "unfinished" otherwise if the team
    did not spend its budget.
    """

    team: str
    team_size: int
    improvements: tuple[Improvement, ...]
    end: float
    ending: CurveEnding = "finished"
    parent: str | None = None
    start: float = 0.0  # later for a fork, whose first improvement is its parent's best


def budget_unit(run: LoadedRun) -> BudgetUnit:
    """Of the units that the budget limits, the one that the run's agents used most of."""
    ends = [t.marks[-1] for team in run.teams.values() for t in team.values() if t.marks]
    units: tuple[BudgetUnit, ...] = ("tokens", "turns", "seconds")
    limited = {unit: limit for unit in units if (limit := limit_in(run.spec.budget, unit))}
    return max(limited, key=lambda unit: sum(amount_in(m, unit) for m in ends) / limited[unit])


def limit_in(budget: Budget, unit: BudgetUnit) -> float | None:
    limit: float | None = getattr(budget, unit)
    return limit


def team_curves(run: LoadedRun, unit: BudgetUnit) -> list[TeamCurve]:
    """A curve for each team that has begun, with the agents that it began with."""
    curves = []
    for team, agents in run.teams.items():
        if not any(agent.marks for agent in agents.values()):
            continue
        positions = [_positions(agent, unit) for agent in agents.values()]
        start, fork = min(min(each.values()) for each in positions), run.forks.get(team)
        inherited = (
            [] if not fork or fork.score is None else [Improvement(start, start, fork.score)]
        )
        scores = chain(inherited, *map(_scores, agents.values(), positions))
        best: list[Improvement] = []
        for each in sorted(scores, key=lambda each: (each.spent, each.began)):
            if run.spec.direction.beats(each.score, best[-1].score if best else None):
                best.append(each)
        ending, ends = _ending(agents.values()), [max(each.values()) for each in positions]
        end, parent = (
            max(ends) if ending == "finished" else min(ends),
            fork.parent if fork else None,
        )
        curves.append(TeamCurve(team, len(agents), tuple(best), end, ending, parent, start))
    return curves


def _ending(agents: Iterable[Trajectory]) -> CurveEnding:
    states = {agent.state for agent in agents}
    if not states <= {"finished", "stopped"}:
        return "unfinished"
    return "stopped" if "stopped" in states else "finished"


def _positions(agent: Trajectory, unit: BudgetUnit) -> dict[int, float]:
    """What the agent and its ancestors had spent after each turn, from the one before its first."""
    start: float = getattr(agent.inherited, unit)
    offset = 0 if unit == "turns" else start  # turns are numbered on from the parent's
    return {agent.inherited.turns: start} | {
        m.turn: offset + amount_in(m, unit) for m in agent.marks
    }


def _scores(agent: Trajectory, spent: Mapping[int, float]) -> list[Improvement]:
    return [
        Improvement(spent.get(turn - 1, spent[turn]), spent[turn], verdict.score)
        for turn, verdict in agent.attempts
        if verdict and verdict.score is not None
    ]


def amount_in(mark: Mark, unit: BudgetUnit) -> float:
    return {"tokens": mark.tokens, "turns": mark.turn, "seconds": mark.seconds}[unit]
