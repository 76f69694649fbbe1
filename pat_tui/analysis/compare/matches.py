"""Which groups are set against which, and at what budgets."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

from pat_tui.analysis.data.cohorts import but_for_size
from pat_tui.analysis.data.outcomes import COST_UNITS, END, CostUnit
from pat_tui.analysis.render.wording import short
from pat_tui.analysis.stats.curves import ladder
from pat_tui.analysis.stats.groups import Group
from pat_tui.domain.errors import BadInput, suggest

Kind = Literal["solo", "big_team", "size", "baseline"]
Unit = Literal["agents"] | CostUnit

MOST_SIZES = 32

# Against a baseline, a model that is paid for in another way is still counted in dollars.
_STAND_INS: dict[CostUnit, tuple[CostUnit, ...]] = {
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
        """In agents: round numbers, each pool, and the least and most that fit each two sizes."""
        groups = self.measured
        most = max(map(_agents, groups), default=0)
        common = math.lcm(*(group.team_size for group in groups))
        budgets = {*ladder(most), *(common * rung for rung in ladder(most // common))}
        budgets.update(map(_agents, groups))
        for pair in combinations(groups, 2):
            budgets.update(_ends(*pair))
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
    families: dict[Hashable, list[Group]] = defaultdict(list)
    for group in groups:
        conditions, settings = group.cohort.conditions, group.cohort.settings
        families[but_for_size(conditions) if conditions else (group.task, settings)].append(group)
    found: list[Series] = []
    for family in families.values():
        own: list[Series] = []
        for anchor in sorted(family, key=lambda group: group.team_size == 1):
            if not any(anchor in series.groups and _akin(anchor, series) for series in own):
                members = _members(anchor, family)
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
            matches += _at_equal_agents("baseline", group, rival, budgets)
            matches += _at_equal_costs("baseline", group, rival)
    return matches


def price_of(group: Group, unit: CostUnit, *, stand_ins: bool) -> float | None:
    """The mean cost of one of its teams."""
    units = (unit, *_STAND_INS.get(unit, ())) if stand_ins else (unit,)
    return next(filter(None, map(group.cost.of, units)), None)


def _members(anchor: Group, family: Sequence[Group]) -> tuple[Group, ...]:
    """For each size, the group most like the anchor."""
    if anchor.cohort.conditions is None:
        family = _sheet_family(anchor, family)
    sizes = sorted({group.team_size for group in family})
    if len(sizes) > MOST_SIZES:
        raise BadInput(
            f"one task has {len(sizes)} team sizes, and a report compares up to {MOST_SIZES}",
            "Report fewer at a time. In a CSV file, check the column team_size.",
        )
    return tuple(
        min((g for g in family if g.team_size == size), key=lambda g: _distance(anchor, g))
        for size in sizes
    )


def _sheet_family(anchor: Group, family: Sequence[Group]) -> Sequence[Group]:
    """In a CSV file a label may stand for any setting, so labels mix only if no size has two."""
    if len({group.team_size for group in family}) == len(family):
        return family
    return [
        group
        for group in family
        if group.label == anchor.label or (group.team_size == 1 and _parts(group) < _parts(anchor))
    ]


def _distance(anchor: Group, group: Group) -> tuple[bool, bool, int, int]:
    other_forum = group.team_size > 1 and _has_forum(group) != _has_forum(anchor)
    own, other = _parts(anchor), _parts(group)
    return other_forum, group.label != anchor.label, -len(own & other), len(other - own)


def _akin(anchor: Group, series: Series) -> bool:
    """Solo agents need no series of their own once any has taken them in."""
    return anchor.team_size == 1 or len({g.label for g in series.groups if g.team_size > 1}) == 1


def _has_forum(group: Group) -> bool:
    return bool(group.cohort.conditions and group.cohort.conditions.forum)


def _parts(group: Group) -> set[str]:
    return set(group.label.split(", ")) if group.label else set()


def _series_setting(groups: Sequence[Group]) -> str:
    teams = [group for group in groups if group.team_size > 1] or groups
    return " / ".join(filter(None, dict.fromkeys(group.setting for group in teams)))


def _same_task(one: Group, other: Group) -> bool:
    first, second = one.cohort.conditions, other.cohort.conditions
    if first and second:
        return (
            first.task == second.task
            and one.read_at.share == other.read_at.share
            and ((one.read_at == END) == (other.read_at == END))
        )
    same = (one.task, one.direction) == (other.task, other.direction)
    return same and one.read_at == other.read_at


def _agents(group: Group) -> int:
    return group.samples * group.team_size


def _ends(one: Group, other: Group) -> list[int]:
    step, most = math.lcm(one.team_size, other.team_size), min(_agents(one), _agents(other))
    return [step, most - most % step] if step <= most else []


def _between_sizes(small: Group, large: Group, budgets: Sequence[int]) -> Iterator[Match]:
    if small.team_size == 1:
        yield from _at_equal_agents("solo", large, small, budgets)
        yield from _at_equal_costs("solo", large, small)
        return
    alone = large.team_size
    yield from _at_equal_agents("big_team", small, large, [alone])
    yield from _at_equal_agents("size", small, large, [b for b in budgets if b != alone])
    yield from (match for match in _at_equal_costs("big_team", small, large) if match.rival_n == 1)


def _at_equal_agents(
    kind: Kind, group: Group, rival: Group, budgets: Sequence[int]
) -> Iterator[Match]:
    step, most = math.lcm(group.team_size, rival.team_size), min(_agents(group), _agents(rival))
    for agents in budgets:
        if agents % step == 0 and agents <= most:
            n, rival_n = agents // group.team_size, agents // rival.team_size
            yield Match(kind, "agents", agents, group, n, rival, rival_n)


def _at_equal_costs(kind: Kind, group: Group, rival: Group) -> Iterator[Match]:
    """From the price of one team on the dearer side, to all that the smaller pool spent."""
    for unit in COST_UNITS:
        own, other = (price_of(g, unit, stand_ins=kind == "baseline") for g in (group, rival))
        if not (own and other and (group.cost.of(unit) or rival.cost.of(unit))):
            continue
        least, most = max(own, other), min(own * group.samples, other * rival.samples)
        times = round(most / least, 9)  # rounding error must not add or drop a budget
        if times >= 1:
            for budget in (least * rung for rung in sorted({*ladder(times / 1.2), 1, times})):
                n, rival_n = _affords(budget / own, group), _affords(budget / other, rival)
                yield Match(kind, unit, budget, group, n, rival, rival_n)


def _affords(teams: float, group: Group) -> float:
    return min(max(round(teams, 6), 1), group.samples)
