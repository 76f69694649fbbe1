"""Reading a run's teams at one point of their budget."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pat_tui.analysis.data.outcomes import (
    EARLIER,
    BudgetPoint,
    Cost,
    ExcludedTeam,
    ForumUse,
    TeamOutcome,
)
from pat_tui.analysis.data.prices import Prices
from pat_tui.domain.experiment.budget import Budget, Spent
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.text import one_line
from pat_tui.domain.verdict import Verdict
from pat_tui.store.queries.accounts import Intervention
from pat_tui.store.queries.trajectories import Mark, RunTrajectories, Trajectory

NOT_BEGUN = "not begun"

_START = Mark(0, 0.0, 0, 0, 0, 0.0, 0.0, False)


def steering(run: RunTrajectories) -> list[Intervention]:
    return [i for i in run.interventions if i.command.steers]


def exclusions(run: RunTrajectories) -> dict[str | None, str | None]:
    commands = (intervention.command for intervention in run.interventions)
    return {command.target: command.reason for command in commands if command.action == "exclude"}


def unsteered_share(run: RunTrajectories) -> float:
    """The share of its budget that every agent had used when the run was first steered.

    It is 0 if the run has no scores from before then.
    """
    commands = [command for command in steering(run) if not _only_waiting(run, command)]
    if not commands:
        return 1.0
    excluded, shares = exclusions(run), [1.0]
    for team, trajectories in run.teams.items():
        agents = [
            _Course(trajectory, run.spec.budget, commands[0].at)
            for trajectory in trajectories.values()
        ]
        # A sweep's teams begin in turn, and one that is waiting its turn holds nobody back.
        waiting = run.spec.cell is not None and not all(agent.marks for agent in agents)
        if not (waiting or team in excluded or any(agent.loss for agent in agents)):
            shares += [agent.share for agent in agents]
    return 0.0 if min(shares) < 1 and _graded_at_deadline(run.spec) else min(shares)


def read_team(
    run: RunTrajectories, source: str, team: str, point: BudgetPoint, prices: Prices
) -> TeamOutcome | ExcludedTeam:
    """A team counts if it had reached the point before any command touched it."""
    spec = run.spec
    touched = min((i.at for i in steering(run) if _touches(i, team, run)), default=math.inf)
    agents = [_Course(trajectory, spec.budget, touched) for trajectory in run.teams[team].values()]
    if reason := _unreadable(spec, agents, point, touched):
        return ExcludedTeam(source, team, reason)
    verdicts = _verdicts(agents, point)
    errors = sum(verdict.status == "error" for verdict in verdicts)
    if verdicts and errors == len(verdicts):
        return ExcludedTeam(source, team, "the verifier failed on all that it submitted")
    best, marks = _best(spec, verdicts), [agent.last(point) for agent in agents]
    earlier = (_best(spec, _verdicts(agents, point.scaled(share))) for share in EARLIER)
    return TeamOutcome(
        source,
        team,
        score=best.score if best else None,
        cost=_cost(marks, spec.model.name, prices),
        metrics=best.metrics if best else {},
        earlier=() if _graded_at_deadline(spec) else tuple(v.score if v else None for v in earlier),
        forum=_forum_use(agents, point) if spec.has_forum else None,
        verifier_errors=errors,
        usage_estimated=any(mark.estimated for mark in marks),
    )


@dataclass
class _Course:
    """An agent's way through its own budget, as far as it had come by the time `until`."""

    trajectory: Trajectory
    budget: Budget
    until: float

    def __post_init__(self) -> None:
        marks = self.trajectory.marks[
            : bisect_left(self.trajectory.marks, self.until, key=lambda m: m.at)
        ]
        # Turns after the one that used up the budget were paid for by a reallocation.
        self.marks = marks[: bisect_left(marks, 1.0, key=self._share) + 1]
        changes = [change for change in self.trajectory.changes if change.at < self.until]
        self.finished = any(change.state == "finished" for change in changes)
        lost = not self.finished and changes and changes[-1].state == "lost"
        self.loss = changes[-1] if lost else None

    @property
    def share(self) -> float:
        return 1.0 if self.finished else self._share(self.marks[-1]) if self.marks else 0.0

    def last(self, point: BudgetPoint) -> Mark:
        """Its last turn that ended within the point."""
        most = math.inf if point.tokens is None else point.tokens
        beyond = bisect_left(
            self.marks, True, key=lambda m: self._share(m) > point.share or m.tokens > most
        )
        return self.marks[beyond - 1] if beyond else _START

    def ends_by(self, point: BudgetPoint) -> bool:
        return self.finished and (not self.marks or self.last(point) == self.marks[-1])

    def reached(self, point: BudgetPoint) -> bool:
        if self.finished:
            return True
        if not self.marks or self._share(self.last(point)) >= 1:
            # The automatic last submission may be still to come. A command cannot change it.
            return bool(self.marks) and any(c.state == "finished" for c in self.trajectory.changes)
        tokens = self.marks[-1].tokens
        return self.share >= point.share or (point.tokens is not None and tokens >= point.tokens)

    def verdicts(self, point: BudgetPoint) -> Iterator[Verdict | None]:
        turn = self.last(point).turn
        return (attempt.verdict for attempt in self.trajectory.attempts if attempt.turn <= turn)

    def _share(self, mark: Mark) -> float:
        return self.budget.share_used(Spent(mark.tokens, mark.turn, mark.seconds))


def _unreadable(
    spec: RunSpec, agents: Collection[_Course], point: BudgetPoint, touched: float
) -> str | None:
    if behind := [agent for agent in agents if not agent.reached(point)]:
        if loss := next((agent.loss for agent in behind if agent.loss), None):
            return f"lost: {one_line(loss.reason, 200)}" if loss.reason else "lost"
        if touched < math.inf:
            return "steered before it reached the point at which teams are read"
        return "unfinished" if any(agent.marks for agent in agents) else NOT_BEGUN
    if _graded_at_deadline(spec):
        whole = point == BudgetPoint() or all(agent.ends_by(point) for agent in agents)
        return None if whole else "graded at the deadline, so it has no score at an earlier point"
    if any(None in agent.verdicts(point) for agent in agents):
        return "waiting for a verdict"
    return None


def _only_waiting(run: RunTrajectories, intervention: Intervention) -> bool:
    """Whether it touched only teams of a sweep that had not begun, and so had no score to go by."""
    teams = (agents for team, agents in run.teams.items() if _touches(intervention, team, run))
    trajectories = (trajectory for agents in teams for trajectory in agents.values())
    begun = any(
        trajectory.marks and trajectory.marks[0].at < intervention.at for trajectory in trajectories
    )
    return run.spec.cell is not None and not begun


def _touches(intervention: Intervention, team: str, run: RunTrajectories) -> bool:
    """An agent stands for its first team: any later one was touched when the agent moved there."""
    named = {intervention.command.target, intervention.command.to}
    return team in named or not named.isdisjoint(run.teams[team])


def _graded_at_deadline(spec: RunSpec) -> bool:
    return spec.task.settings.verifier.when == "deadline"


def _verdicts(agents: Collection[_Course], point: BudgetPoint) -> list[Verdict]:
    return [verdict for agent in agents for verdict in agent.verdicts(point) if verdict]


def _best(spec: RunSpec, verdicts: Collection[Verdict]) -> Verdict | None:
    """Of equal scores, the first agent's: which was verified first is a matter of timing."""
    valid = (verdict for verdict in verdicts if verdict.status == "valid")
    return min(valid, key=lambda verdict: spec.direction.rank(verdict.score), default=None)


def _cost(marks: Collection[Mark], model: str, prices: Prices) -> Cost:
    usage = sum((Usage(m.prompt_tokens, m.cached_tokens, m.tokens) for m in marks), Usage())
    gpu_seconds = math.fsum(mark.gpu_seconds for mark in marks)
    # A team that took turns in no GPU time ran on a CPU, or on a server that pat cannot see into.
    measured = gpu_seconds > 0 or not any(mark.turn for mark in marks)
    return Cost(
        tokens=usage.generated_tokens,
        gpu_seconds=gpu_seconds if measured else None,
        gpu_dollars=prices.of_gpu_time(gpu_seconds) if measured else None,
        token_dollars=prices.of_tokens(model, usage),
    )


def _forum_use(agents: Collection[_Course], point: BudgetPoint) -> ForumUse:
    ends = [(agent.trajectory, agent.last(point).turn) for agent in agents]
    posts = [sum(turn <= last for turn in trajectory.posts) for trajectory, last in ends]
    reads = [sum(turn <= last for turn in trajectory.reads) for trajectory, last in ends]
    return ForumUse(sum(posts), sum(reads), sum(map(bool, posts)), sum(map(bool, reads)))
