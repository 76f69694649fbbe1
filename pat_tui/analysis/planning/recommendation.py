"""The recommended plan for a pilot and an allowance, with all that `pat plan` says of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pat_tui.analysis.compare.matches import MOST_SIZES
from pat_tui.analysis.data.team_curves import BudgetUnit, TeamCurve
from pat_tui.analysis.planning.candidates import FEWEST_TEAMS, Candidates, candidates, horizon_of
from pat_tui.analysis.planning.choice import Choice, choose
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.analysis.planning.sample_sizes import ComparisonPlan, plan_comparison
from pat_tui.analysis.planning.schedule import Allowance, Cut, Pace
from pat_tui.analysis.planning.score_grid import MOST_TEAMS
from pat_tui.analysis.render.wording import listed, number, size_name
from pat_tui.analysis.stats.curves import Estimate, signed_estimate
from pat_tui.analysis.stats.intervals import CONFIDENCE
from pat_tui.analysis.stats.score_pool import sign_of
from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import plural
from pat_tui.domain.verdict import Direction

_SMALL_PILOT = 10


@dataclass(frozen=True)
class PlanForecast:
    """A schedule and its expected best, which rests on `recorded_teams` teams of its size."""

    teams: int
    team_size: int
    per_agent: float
    keep: tuple[Cut, ...]
    spent: float
    expected_best: float
    low: float | None
    high: float | None
    options: str
    hours: float | None
    recorded_teams: int

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.expected_best, self.low, self.high)


@dataclass(frozen=True)
class Recommendation:
    """`fixed` is the best plan that stops no team early, if the curves support one."""

    recommended: PlanForecast
    fixed: PlanForecast | None
    comparison: ComparisonPlan | None
    budget: float
    unit: BudgetUnit
    direction: Direction
    confidence: float
    task: str | None
    pace: Pace | None
    notes: tuple[str, ...]


def recommend(pilot: Pilot, allowance: Allowance, pace: Pace | None = None) -> Recommendation:
    """`pace` only says how long the plans take. The allowance's own may limit them."""
    pace = allowance.pace or pace
    by_size, unused = _by_size(pilot)
    groups = [group for curves in by_size.values() for group in _replayed_together(curves, pilot)]
    pools = [pool for group in groups if (pool := candidates(group, pilot, allowance))]
    if not pools:
        raise _nothing_fits(groups, pilot, allowance)
    best, plain = choose(pools)
    recommended = _forecast(best, pilot, pace)
    fixed = recommended if plain is best else _forecast(plain, pilot, pace) if plain else None
    comparison = plan_comparison(by_size, pilot, allowance, pace)
    notes = [*_plan_notes(best, pools, pilot, allowance), *_pilot_notes(by_size, pilot, best)]
    compared = comparison.team_sizes if comparison else ()
    if len(by_size) > 1 and (rest := [str(size) for size in by_size if size not in compared]):
        notes.append(
            f"No comparison is planned for the team sizes {listed(rest)}. It takes the six "
            "smallest sizes that have 3 teams known to the same point."
        )
    return Recommendation(
        recommended=recommended,
        fixed=fixed,
        comparison=comparison,
        budget=allowance.total,
        unit=pilot.unit,
        direction=pilot.direction,
        confidence=CONFIDENCE,
        task=pilot.task,
        pace=pace,
        notes=(*notes, *unused, *pilot.notes),
    )


def _by_size(pilot: Pilot) -> tuple[dict[int, list[TeamCurve]], list[str]]:
    """The sizes that can be planned for, and a note on any that cannot."""
    found: dict[int, list[TeamCurve]] = defaultdict(list)
    for curve in sorted(pilot.curves, key=lambda curve: curve.team_size):
        found[curve.team_size].append(curve)
    usable = {k: own for k, own in found.items() if len(own) >= FEWEST_TEAMS and k <= limits.AGENTS}
    rule = f"{FEWEST_TEAMS} recorded teams of one size, of up to {limits.AGENTS:,} agents"
    if not usable:
        cause = (
            f"a plan needs {rule}, and this pilot has {plural(len(pilot.curves), 'usable team')}"
        )
        raise BadInput(cause, " ".join((*pilot.notes, "Run a pilot of 10 teams or more.")))
    if len(usable) > MOST_SIZES:
        raise BadInput(
            f"there are {len(usable)} team sizes, and a plan chooses among up to {MOST_SIZES}",
            "Give fewer at a time. In a CSV file, check the column team_size.",
        )
    unused = [str(size) for size in found if size not in usable]
    return usable, [f"Teams of {listed(unused)} are not used: a plan needs {rule}."] * bool(unused)


def _replayed_together(curves: list[TeamCurve], pilot: Pilot) -> list[list[TeamCurve]]:
    """A score at a deadline says nothing of another deadline, so such budgets stay apart."""
    if not pilot.at_deadline:
        return [curves]
    groups = ([c for c in curves if c.end == end] for end in sorted({c.end for c in curves}))
    return [group for group in groups if len(group) >= FEWEST_TEAMS]


def _nothing_fits(
    groups: Sequence[Sequence[TeamCurve]], pilot: Pilot, allowance: Allowance
) -> BadInput:
    horizons = ((horizon_of(group, pilot), group) for group in groups)
    costs = [
        curve.team_size * (horizon if pilot.at_deadline else curve.improvements[0].spent)
        for horizon, group in horizons
        for curve in group
        if horizon and curve.improvements and curve.improvements[0].spent <= horizon
    ]
    if not costs:
        return BadInput(
            f"no team has a valid score within a budget that {FEWEST_TEAMS} teams of its size "
            "reached, so there is nothing to replay",
            "Run a pilot with more teams or a longer budget.",
        )
    return BadInput(
        f"no plan that the curves support fits in {number(allowance.total)} {pilot.unit}",
        "Give a larger --budget or --hours. The budget is the total over all agents, and the "
        f"cheapest recorded score took {number(min(costs))} {pilot.unit}.",
    )


def _forecast(choice: Choice, pilot: Pilot, pace: Pace | None) -> PlanForecast:
    schedule = choice.schedule
    best = signed_estimate(sign_of(pilot.direction), choice.expected_best(), choice.bounds())
    return PlanForecast(
        schedule.teams,
        schedule.team_size,
        schedule.per_agent,
        schedule.keep,
        schedule.cost(pilot.turn),
        *best.parts,
        options=schedule.options(pilot.unit),
        hours=schedule.seconds(pace, pilot.turn) / 3600 if pace else None,
        recorded_teams=len(choice.grid),
    )


def _plan_notes(
    best: Choice, pools: Sequence[Candidates], pilot: Pilot, allowance: Allowance
) -> Iterator[str]:
    schedule, recorded, unit = best.schedule, len(best.grid), pilot.unit
    if pilot.at_deadline:
        yield "The task is graded at its deadline, so only the recorded budgets can be replayed."
    elif not any(each.keep for pool in pools for each in pool.schedules):
        yield (
            "Stop nobody: in this pilot, early rank is not shown to say much about the end, at "
            "any round that the budget allows."
        )
    elif not schedule.keep:
        yield "Stop nobody: rounds did no better on teams that they were not chosen on."
    if schedule.teams > recorded:
        yield (
            f"The plan starts {schedule.teams:,} teams, and {recorded:,} were recorded. The best "
            "of so many is not known: the replay reuses those teams, and so never beats their best."
        )
    if any(pool.grid is best.grid and pool.horizon == schedule.per_agent for pool in pools):
        yield (
            f"The curves reach {number(schedule.per_agent)} {unit} an agent, so no longer budget "
            "was tried."
        )
    if (schedule.teams + 1) * schedule.team_size > limits.AGENTS:
        yield f"A run holds at most {limits.AGENTS:,} agents, so some budget may be left over."
    if schedule.keep and pilot.turn:
        yield (
            "An agent waits for a round only between turns, so the cost includes a turn of "
            f"{number(pilot.turn)} {unit} for each agent that is stopped."
        )
    if unit == "seconds":
        yield "An agent finishes its last turn, so it may pass its working time by part of one."
    if allowance.pace and allowance.pace.guessed:
        yield "The machine's speed is a guess, so the hours are too. Plan from a run made here."


def _pilot_notes(
    by_size: Mapping[int, Sequence[TeamCurve]], pilot: Pilot, best: Choice
) -> Iterator[str]:
    grid = best.grid
    curves = by_size[grid.team_size]
    complete = int(grid.recorded[grid.row(best.schedule.per_agent)].sum())
    if complete < _SMALL_PILOT:
        yield (
            f"Only {plural(complete, 'curve')} of {size_name(grid.team_size)} reach the plan's "
            "end, so the choice is rough and the interval may be too narrow."
        )
    if unknown := int((~grid.known[-1]).sum()):
        yield (
            f"{plural(unknown, 'team')} stopped while behind all that went on, and what they would "
            "have reached is unknown. The survivors are no fair sample of them, so long plain "
            "plans may be missing here. To replay those, add a pilot that stops no team."
        )
    if followed := int((grid.known[-1] & ~grid.recorded[-1]).sum()):
        yield (
            f"{plural(followed, 'curve')} ended early. Each goes on as the nearest team did that "
            "stood no higher at that point."
        )
    if len(curves) > MOST_TEAMS and not pilot.at_deadline:
        yield f"The replay uses a random {MOST_TEAMS:,} of the {len(curves):,} teams."
    yield "Forks cannot be replayed, so no plan here uses --refill."
