"""Each team's best score against the budget that it had spent."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pat_tui.analysis.data.run_outcomes import LoadedRun
from pat_tui.domain.experiment.budget import Budget
from pat_tui.store.queries.trajectories import Mark, Trajectory

BudgetUnit = Literal["tokens", "turns", "seconds"]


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
    ending: Literal["finished", "stopped", "unfinished"] = "finished"
    parent: str | None = None
    start: float = 0.0  # later for a fork, whose first improvement is its parent's best


def budget_unit(run: LoadedRun) -> BudgetUnit:
    """Of the units that the budget limits, the one that the run's agents used most of."""
    ends = [t.marks[-1] for team in run.teams.values() for t in team.values() if t.marks]
    units: tuple[BudgetUnit, ...] = ("tokens", "turns", "seconds")
    limited = {unit: limit for unit in units if (limit := limit_in(run.spec.budget, unit))}
    return max(limited, key=lambda unit: sum(_amount(m, unit) for m in ends) / limited[unit])


def limit_in(budget: Budget, unit: BudgetUnit) -> float | None:
    limit: float | None = getattr(budget, unit)
    return limit


def team_curves(run: LoadedRun, unit: BudgetUnit) -> list[TeamCurve]:
    """A curve for each team that has begun, with the agents that it began with."""
    curves = []
    for team, agents in run.teams.items():
        if not any(agent.marks for agent in agents.values()):
            continue
        states = {agent.changes[-1].state if agent.changes else "" for agent in agents.values()}
        ends = [_amount(agent.marks[-1], unit) if agent.marks else 0 for agent in agents.values()]
        scores = sorted(
            (score for agent in agents.values() for score in _scores(agent, unit)),
            key=lambda each: (each.spent, each.began),
        )
        best: list[Improvement] = []
        for each in scores:
            if run.spec.direction.beats(each.score, best[-1].score if best else None):
                best.append(each)
        ended = states <= {"finished", "stopped"}
        ending = "unfinished" if not ended else "stopped" if "stopped" in states else "finished"
        end = max(ends) if ending == "finished" else min(ends)
        curves.append(TeamCurve(team, len(agents), tuple(best), end, ending))  # type: ignore[arg-type]
    return curves


def _scores(agent: Trajectory, unit: BudgetUnit) -> list[Improvement]:
    spent = {mark.turn: _amount(mark, unit) for mark in agent.marks}
    return [
        Improvement(spent.get(turn - 1, 0), spent.get(turn, 0), verdict.score)
        for turn, verdict in agent.attempts
        if verdict and verdict.score is not None
    ]


def _amount(mark: Mark, unit: BudgetUnit) -> float:
    return {"tokens": mark.tokens, "turns": mark.turn, "seconds": mark.seconds}[unit]
