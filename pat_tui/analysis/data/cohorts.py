"""Sorting the teams of runs and shards into cohorts, each team once and none forgotten."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from pat_tui.analysis.data.outcomes import BudgetPoint, Cohort, ExcludedTeam, TeamOutcome
from pat_tui.analysis.data.prices import Prices
from pat_tui.analysis.data.run_outcomes import (
    NOT_BEGUN,
    exclusions,
    read_team,
    steering,
    unsteered_share,
)
from pat_tui.analysis.render.wording import listed, percent, short
from pat_tui.domain.experiment.spec import Conditions, RunSpec
from pat_tui.domain.experiment.teams import Shard, shard_of
from pat_tui.domain.units import plural
from pat_tui.domain.verdict import UNPROTECTED
from pat_tui.store.queries.trajectories import RunTrajectories


@dataclass(frozen=True, eq=False)
class NamedRun:
    name: str
    trajectories: RunTrajectories

    @property
    def spec(self) -> RunSpec:
        return self.trajectories.spec


@dataclass(frozen=True)
class ShardFault:
    """`shard` is written as for --shard, such as 2/4."""

    shard: str
    cells: tuple[str, ...]


@dataclass(frozen=True)
class Gathered:
    cohorts: list[Cohort]
    missing_shards: list[ShardFault]
    duplicated_shards: list[ShardFault]
    warnings: list[str]


def but_for_size(conditions: Conditions) -> Conditions:
    """What team sizes must share to be compared. A solo agent never has a forum."""
    return replace(conditions, team_size=1, forum=False)


def gather(
    runs: Sequence[NamedRun],
    planned: Sequence[RunSpec],
    prices: Prices,
    at_tokens: int | None = None,
    *,
    across_settings: bool = False,
) -> Gathered:
    """`planned` holds the cells of the sweeps' plans, whether or not they have a run.

    All that may be compared is read at one point: the team sizes of a setting, or with
    `across_settings` everything on a task.
    """
    specs = [*planned, *(run.spec for run in runs)]
    copies = _copies(runs)
    chosen = {
        key: min(found, key=lambda r: _preference(r, key[1])) for key, found in copies.items()
    }
    shares = {run: unsteered_share(run.trajectories) for run in chosen.values()}

    def scope(spec: RunSpec) -> Hashable:
        return spec.task_hash if across_settings else but_for_size(spec.conditions)

    earliest: dict[Hashable, float] = defaultdict(lambda: 1.0)
    for run, share in shares.items():
        earliest[scope(run.spec)] = min(earliest[scope(run.spec)], share or 1.0)
    cohorts: dict[Hashable, Cohort] = {}
    for spec in sorted(specs, key=lambda spec: (spec.task.settings.name, spec.model.name)):
        point = _point(spec, earliest[scope(spec)], at_tokens)
        cohorts.setdefault(_pool_key(spec), _cohort(spec, point))
    for key, run in chosen.items():
        cohort = cohorts[_pool_key(run.spec)]
        cohort.add(_team(run, copies[key], key[1], cohort.point if shares[run] else None, prices))
    missing: list[tuple[Shard, str]] = []
    for spec, name, team, shard in _unseen(specs, copies):
        reason = f"shard {shard} is missing" if shard else NOT_BEGUN
        cohorts[_pool_key(spec)].add(ExcludedTeam(name, team, reason, elsewhere=bool(shard)))
        missing += [(shard, name)] if shard else []
    repeated = [found for found in copies.values() if len(found) > 1]
    cells = [cell for found in repeated for run in found if (cell := run.spec.cell)]
    faults = _faults(missing), _faults([(cell.shard, cell.name) for cell in cells])
    warnings = [*_merging_warnings(*faults, repeated), *_run_warnings(shares)]
    foreign = {spec.task.settings.name for spec in specs if spec.task.foreign}
    warnings += [f"On {short(name)}, the {UNPROTECTED}" for name in foreign]
    return Gathered(list(cohorts.values()), *faults, sorted(set(warnings)))


_Copies = dict[tuple[Hashable, str], list[NamedRun]]


def _pool_key(spec: RunSpec) -> Hashable:
    return spec.conditions, spec.label


def _origin(spec: RunSpec, created: float | None = None) -> Hashable:
    """A cell is the same wherever it ran. Separate plain runs are separate samples."""
    return _pool_key(spec), spec.seed, None if spec.cell else created


def _copies(runs: Sequence[NamedRun]) -> _Copies:
    copies: _Copies = defaultdict(list)
    for run in runs:
        origin = _origin(run.spec, run.trajectories.created)
        for team in run.trajectories.teams:
            copies[origin, team].append(run)
    return copies


def _preference(run: NamedRun, team: str) -> tuple[int, float, int, str]:
    """Which copy of a team counts. Neither its score nor the order of the arguments has a say."""
    trajectories = run.trajectories.teams[team].values()
    finished = sum(any(change.state == "finished" for change in t.changes) for t in trajectories)
    turns = sum(trajectory.marks[-1].turn for trajectory in trajectories if trajectory.marks)
    return -finished, run.trajectories.created, -turns, run.name


def _point(spec: RunSpec, share: float, at_tokens: int | None) -> BudgetPoint:
    budget = spec.budget.tokens
    binds = at_tokens is not None and (budget is None or at_tokens < budget * share)
    return BudgetPoint(share, at_tokens if binds else None)


def _cohort(spec: RunSpec, point: BudgetPoint) -> Cohort:
    task = spec.task.settings
    return Cohort(
        task=task.name,
        label=spec.label,
        team_size=spec.team_size,
        direction=spec.direction,
        conditions=spec.conditions,
        model=spec.model.name,
        failure_score=task.score.failure_score or 0.0,
        point=point,
    )


def _team(
    run: NamedRun, copies: Sequence[NamedRun], team: str, point: BudgetPoint | None, prices: Prices
) -> TeamOutcome | ExcludedTeam:
    if reasons := sorted(
        filter(None, (exclusions(copy.trajectories).get(team) for copy in copies))
    ):
        return ExcludedTeam(run.name, team, f"excluded: {reasons[0]}")
    if point is None:
        return ExcludedTeam(run.name, team, "its run was steered before all teams could be read")
    return read_team(run.trajectories, run.name, team, point, prices)


def _unseen(
    specs: Sequence[RunSpec], copies: _Copies
) -> Iterator[tuple[RunSpec, str, str, Shard | None]]:
    """Each planned team that no run holds, after its cell, with its shard if that is missing."""
    cells: dict[tuple[Hashable, str], list[RunSpec]] = defaultdict(list)
    for spec in specs:
        if spec.cell:
            cells[_origin(spec), spec.cell.name].append(spec)
    for (origin, name), parts in cells.items():
        given = {part.cell.shard for part in parts if part.cell}
        counts, spec = sorted({shard.count for shard in given}), parts[0]
        for number in range(1, max(part.agents for part in parts) // spec.team_size + 1):
            if (origin, f"t{number}") not in copies:
                homes = [shard_of(number, spec.seed, count) for count in counts]
                yield spec, name, f"t{number}", homes[-1] if given.isdisjoint(homes) else None


def _faults(pairs: Sequence[tuple[Shard, str]]) -> list[ShardFault]:
    cells: dict[Shard, set[str]] = defaultdict(set)
    for shard, cell in pairs:
        cells[shard].add(cell)
    order = sorted(cells, key=lambda shard: (shard.count, shard.index))
    return [ShardFault(str(shard), tuple(sorted(cells[shard]))) for shard in order]


def _merging_warnings(
    missing: Sequence[ShardFault],
    duplicated: Sequence[ShardFault],
    repeated: Sequence[Sequence[NamedRun]],
) -> Iterator[str]:
    for fault in missing:
        yield f"Shard {fault.shard} is missing, with teams of {listed(fault.cells)}."
    for fault in duplicated:
        what = "A sweep" if fault.shard == str(Shard()) else f"Shard {fault.shard}"
        yield (
            f"{what} is duplicated. Each team of {listed(fault.cells)} counts once; "
            "a replicate needs another --seed."
        )
    for found in repeated:
        if not found[0].spec.cell:
            names = listed(sorted({run.name for run in found}))
            yield f"One run was given more than once, as {names}. Its teams count once."


def _run_warnings(shares: dict[NamedRun, float]) -> Iterator[str]:
    for run, share in shares.items():
        if not steering(run.trajectories):
            continue
        if not share:
            yield f"{run.name} was steered before all its teams could be read, so none counts."
        elif share < 1:
            yield (
                f"{run.name} was steered. Its teams, and all that are pooled or compared with "
                f"them, are read no later than {percent(share)} of the budget, which its agents "
                "had all reached by then."
            )
        else:
            yield f"{run.name} was steered. Only teams that had ended, or were untouched, count."
    plain = [run for run in shares if not run.spec.cell]
    origins = {_origin(run.spec, run.trajectories.created): run.spec for run in plain}
    for (_, seed), count in Counter((_pool_key(s), s.seed) for s in origins.values()).items():
        if count > 1:
            yield (
                f"{plural(count, 'run')} with the same settings and seed {seed} are pooled. Their "
                "agents share seeds, so the intervals may be too narrow; give each its own --seed."
            )
