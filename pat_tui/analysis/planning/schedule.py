"""A way to spend a budget: what it costs, how long it takes, and its options for `pat run`."""

import math
from dataclasses import dataclass
from itertools import pairwise

from pat_tui.analysis.data.team_curves import BudgetUnit
from pat_tui.domain.experiment.rules import Round, Rules


@dataclass(frozen=True)
class Cut:
    """When each agent has spent `at`, only the best `teams` go on."""

    teams: int
    at: float


@dataclass(frozen=True)
class Pace:
    """What the whole machine, and what one agent, spends in a second. `source` says who says so."""

    machine: float
    agent: float
    source: str
    guessed: bool = False


@dataclass(frozen=True)
class Schedule:
    """`teams` begin, and those that pass every round in `keep` spend `per_agent`."""

    teams: int
    team_size: int
    per_agent: float
    keep: tuple[Cut, ...] = ()

    @property
    def stages(self) -> list[tuple[int, float]]:
        """The agents at work from each round to the next, and what each of them spends there."""
        teams = (self.teams, *(cut.teams for cut in self.keep))
        points = pairwise((0, *(cut.at for cut in self.keep), self.per_agent))
        return [(n * self.team_size, b - a) for n, (a, b) in zip(teams, points, strict=True)]

    def cost(self, turn: float = 0.0) -> float:
        """The total over all agents, with one more `turn` for each that is stopped."""
        stages = self.stages
        stopped = stages[0][0] - stages[-1][0]
        return sum(agents * amount for agents, amount in stages) + stopped * turn

    def seconds(self, pace: Pace, turn: float = 0.0) -> float:
        """A few agents cannot fill the machine, so a stage takes at least one agent's time."""
        work = sum(max(n * each / pace.machine, each / pace.agent) for n, each in self.stages)
        return work + (self.cost(turn) - self.cost()) / pace.machine

    def options(self, unit: BudgetUnit) -> str:
        rounds = tuple(Round(cut.teams, _share(cut.at, self.per_agent)) for cut in self.keep)
        lineup = f"--agents {self.teams * self.team_size} --team-size {self.team_size}"
        return f"{lineup} {budget_option(self.per_agent, unit)} {Rules(rounds)}".strip()


@dataclass(frozen=True)
class Allowance:
    """What a plan may use: a `total` over all agents, or `seconds` at a `pace`."""

    total: float
    seconds: float = math.inf
    pace: Pace | None = None

    @classmethod
    def of_hours(cls, hours: float, pace: Pace) -> "Allowance":
        return cls(hours * 3600 * pace.machine, hours * 3600, pace)

    def per_agent(self, agents: int) -> float:
        """The most that each of so many agents can spend."""
        return min(self.total / agents, self.seconds * self.pace.agent if self.pace else math.inf)

    def covers(self, schedule: Schedule, turn: float = 0.0) -> bool:
        if schedule.cost(turn) > self.total:
            return False
        return self.pace is None or schedule.seconds(self.pace, turn) <= self.seconds


def budget_option(per_agent: float, unit: BudgetUnit) -> str:
    if unit == "seconds":
        return f"--working-time {f'{per_agent:.9f}'.rstrip('0').rstrip('.')}s"
    return f"--{unit} {per_agent:.0f}"


def _share(at: float, per_agent: float) -> float:
    """The share with the fewest digits that is at `at`, or just short of it."""
    shares = (
        math.floor(at / per_agent * 10**digits + 1e-9) / 10**digits for digits in range(2, 12)
    )
    near = (share for share in shares if at - share * per_agent < min(0.5, at / 10_000))
    return next(near, at / per_agent)
