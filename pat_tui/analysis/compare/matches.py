"""Which groups are compared with which, and at what budgets."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, islice
from typing import Literal

from pat_tui.analysis.data.outcomes import COST_UNITS, END, CostUnit
from pat_tui.analysis.render.wording import short
from pat_tui.analysis.stats.curves import round_numbers
from pat_tui.analysis.stats.groups import Group
from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.experiment.options import FORUM_SETTINGS

Kind = Literal["solo", "big_team", "size", "baseline", "strategy"]
Unit = Literal["agents"] | CostUnit

MOST_SIZES = 32

# Against a baseline, a model that is paid for in another way is still counted in dollars.
_SUBSTITUTES: dict[CostUnit, tuple[CostUnit, ...]] = {
    "gpu_dollars": ("token_dollars", "dollars"),
    "token_dollars": ("dollars",),
}


@dataclass(frozen=True)
class Series:
    """Groups that differ only in team size, smallest first. `setting` tells it from others."""

    task: str | None
    setting: str
    groups: tuple[Group, ...]

    @cached_property
    def ids(self) -> set[int]:
        return {group.id for group in self.groups}

    @property
    def measured(self) -> list[Group]:
        return [group for group in self.groups if group.samples]

    @property
    def budgets(self) -> list[int]:
        """Numbers of agents: round ones, each whole pool, and the extremes for each two sizes."""
        groups = self.measured
        most = max(map(_agents, groups), default=0)
        step = math.lcm(*(group.team_size for group in groups))
        budgets = {*round_numbers(most), *(step * k for k in round_numbers(most // step))}
        budgets.update(map(_agents, groups))
        for pair in combinations(groups, 2):
            common = _common_budgets(*pair)
            budgets.update(common[:1], common[-1:])
        return sorted(budgets)


@dataclass(frozen=True)
class Match:
    """The best of `n` teams of `group` against the best of `rival_n` of `rival`."""

    kind: Kind
    unit: Unit
    budget: float
    group: Group
    n: float
    rival: Group
    rival_n: float


def form_series(groups: Sequence[Group]) -> list[Series]:
    """Puts each group in a series, with the most similar group of every other team size."""
    comparable: dict[Hashable, list[Group]] = defaultdict(list)
    for group in (group for group in groups if not group.strategy):
        conditions, settings = group.cohort.conditions, group.cohort.settings
        comparable[conditions.solo if conditions else (group.task, settings)].append(group)
    found: list[Series] = []
    for candidates in comparable.values():
        own: list[Series] = []
        for anchor in sorted(candidates, key=lambda group: group.team_size == 1):
            if not any(_covers(series, anchor) for series in own):
                members = _closest_by_size(anchor, candidates)
                if all(series.groups != members for series in own):
                    own.append(Series(anchor.task, _series_setting(members), members))
        found += own
    return sorted(found, key=lambda series: (series.task or "", [g.id for g in series.groups]))


def size_matches(all_series: Sequence[Series]) -> list[Match]:
    matches: dict[Hashable, Match] = {}
    for series in all_series:
        budgets = series.budgets
        for small, large in combinations(series.measured, 2):
            for match in _between_sizes(small, large, budgets):
                matches[match.group.id, match.rival.id, match.unit, match.budget] = match
    return list(matches.values())


def baseline_matches(groups: Sequence[Group], baseline: str) -> list[Match]:
    """Each other group against the baseline's group of its size, and against its smallest."""
    labels = sorted({group.label for group in groups if group.label})
    if baseline not in labels:
        fix = suggest(baseline, map(short, labels)) if labels else "Give each run a --label."
        raise BadInput(f"no group has the label {short(baseline)}", fix)
    matches: list[Match] = []
    for group in (group for group in groups if group.label != baseline and group.samples):
        rivals = [g for g in groups if g.label == baseline and g.samples and _same_task(g, group)]
        sizes = (group.team_size, min((rival.team_size for rival in rivals), default=0))
        for rival in (rival for rival in rivals if rival.team_size in sizes):
            budgets = Series(group.task, "", (group, rival)).budgets
            if not (group.strategy or rival.strategy):
                matches += _at_equal_agents("baseline", group, rival, budgets)
            matches += _at_equal_costs("baseline", group, rival)
    return matches


def strategy_matches(groups: Sequence[Group]) -> list[Match]:
    """Each strategy against plain teams and other strategies, at the tokens of one dearer run."""
    matches: list[Match] = []
    for group in (group for group in groups if group.strategy):
        for rival in rivals_of(group, groups):
            if not rival.strategy or rival.id < group.id:
                costs = _at_equal_costs("strategy", group, rival)
                matches += islice((match for match in costs if match.unit == "tokens"), 1)
    return matches


def rivals_of(strategy: Group, groups: Sequence[Group]) -> list[Group]:
    """The groups that differ from it only in how they spend a budget."""

    def rest(group: Group) -> Hashable:
        return group.cohort.conditions and group.cohort.conditions.but_for_allocation

    return [group for group in groups if group is not strategy and rest(group) == rest(strategy)]


def price_of(group: Group, unit: CostUnit, *, substitute: bool) -> float | None:
    """A team's mean cost. With `substitute`, another kind of dollars may stand for `unit`."""
    units = (unit, *_SUBSTITUTES.get(unit, ())) if substitute else (unit,)
    return next(filter(None, map(group.cost.of, units)), None)


def _closest_by_size(anchor: Group, candidates: Sequence[Group]) -> tuple[Group, ...]:
    """For each team size, the candidate most like the anchor."""
    own = _label_parts(anchor)

    def distance(group: Group) -> tuple[bool, bool, int, int]:
        other_forum = group.team_size > 1 and _forum_settings(group) != _forum_settings(anchor)
        other = _label_parts(group)
        return other_forum, group.label != anchor.label, -len(own & other), len(other - own)

    # In a CSV file a label may stand for any setting, so labels mix only if no size has two.
    if not anchor.cohort.conditions and len({g.team_size for g in candidates}) < len(candidates):
        solo = {g.id for g in candidates if g.team_size == 1 and _label_parts(g) < own}
        candidates = [g for g in candidates if g.label == anchor.label or g.id in solo]
    if len(sizes := sorted({group.team_size for group in candidates})) > MOST_SIZES:
        raise BadInput(
            f"one task has {len(sizes)} team sizes, and a report compares up to {MOST_SIZES}",
            "Report fewer at a time. In a CSV file, check the column team_size.",
        )
    return tuple(min((g for g in candidates if g.team_size == s), key=distance) for s in sizes)


def _covers(series: Series, group: Group) -> bool:
    """Whether the group needs no series of its own. Teams do if this one mixes labels."""
    labels = {g.label for g in series.groups if g.team_size > 1}
    return group in series.groups and (group.team_size == 1 or len(labels) == 1)


def _forum_settings(group: Group) -> list[object]:
    return [getattr(group.cohort.conditions, name, None) for name in FORUM_SETTINGS]


def _label_parts(group: Group) -> set[str]:
    return set(group.label.split(", ")) if group.label else set()


def _series_setting(groups: Sequence[Group]) -> str:
    teams = [group for group in groups if group.team_size > 1] or groups
    return " / ".join(filter(None, dict.fromkeys(group.setting for group in teams)))


def _same_task(one: Group, other: Group) -> bool:
    """Whether they worked on the same task, and are read at comparable points."""
    first, second = one.cohort.conditions, other.cohort.conditions
    if first and second:
        same_end = (one.read_at == END) == (other.read_at == END)
        return first.task == second.task and one.read_at.share == other.read_at.share and same_end
    return (one.task, one.direction, one.read_at) == (other.task, other.direction, other.read_at)


def _agents(group: Group) -> int:
    return group.samples * group.team_size


def _common_budgets(one: Group, other: Group) -> range:
    """The numbers of agents that both groups can fill with whole teams."""
    step = math.lcm(one.team_size, other.team_size)
    return range(step, min(_agents(one), _agents(other)) + 1, step)


def _between_sizes(small: Group, large: Group, budgets: Sequence[int]) -> Iterator[Match]:
    if small.team_size == 1:
        yield from _at_equal_agents("solo", large, small, budgets)
        yield from _at_equal_costs("solo", large, small)
        return
    yield from _at_equal_agents("big_team", small, large, [large.team_size])
    yield from _at_equal_agents("size", small, large, [b for b in budgets if b != large.team_size])
    yield from (match for match in _at_equal_costs("big_team", small, large) if match.rival_n == 1)


def _at_equal_agents(
    kind: Kind, group: Group, rival: Group, budgets: Sequence[int]
) -> Iterator[Match]:
    common = _common_budgets(group, rival)
    for b in (budget for budget in budgets if budget in common):
        yield Match(kind, "agents", b, group, b // group.team_size, rival, b // rival.team_size)


def _at_equal_costs(kind: Kind, group: Group, rival: Group) -> Iterator[Match]:
    """Budgets run from the cost of the dearer team to all that the cheaper pool spent."""
    for unit in COST_UNITS:
        own, other = (price_of(g, unit, substitute=kind == "baseline") for g in (group, rival))
        if not (own and other and (group.cost.of(unit) or rival.cost.of(unit))):
            continue
        least, most = max(own, other), min(own * group.samples, other * rival.samples)
        times = round(most / least, 9)  # rounding error must not add or drop a budget
        if times >= 1:
            for budget in (least * k for k in sorted({*round_numbers(times / 1.2), 1, times})):
                n = min(max(round(budget / own, 6), 1), group.samples)
                rival_n = min(max(round(budget / other, 6), 1), rival.samples)
                yield Match(kind, unit, budget, group, n, rival, rival_n)
