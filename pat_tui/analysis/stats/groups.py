"""A group: one cohort's pool, and all that can be said of it without comparing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pat_tui.analysis.data.naming import variant
from pat_tui.analysis.data.outcomes import (
    EARLIER,
    BudgetPoint,
    Cohort,
    Cost,
    ExcludedTeam,
    TeamOutcome,
    mean_cost,
)
from pat_tui.analysis.render.wording import short, size_name
from pat_tui.analysis.stats.curves import Estimate, Point, curve, estimate
from pat_tui.analysis.stats.normal import NormalModel, normal_model
from pat_tui.analysis.stats.score_pool import LARGEST, ScorePool
from pat_tui.domain.errors import BadInput
from pat_tui.domain.verdict import Direction

MOST_GROUPS = 500
MOST_METRICS = 12


@dataclass(frozen=True)
class HeldOut:
    """A metric of the winners by score: of one team, and of the best of all `samples`."""

    name: str
    samples: int
    mean: Estimate
    best: Estimate


@dataclass(frozen=True)
class Stage:
    """The teams' mean score at a share of the way to where the group is read."""

    share: float
    mean: Estimate


@dataclass(frozen=True)
class ForumSummary:
    """Totals over the group's teams, without the operator's posts."""

    posts: int
    reads: int
    agents: int
    agents_posting: int
    agents_reading: int
    silent_teams: int


@dataclass(frozen=True)
class Group:
    """`failures` are samples with no valid submission. `cost` is the mean for one team."""

    id: int
    name: str
    task: str | None
    label: str | None
    team_size: int
    variant: str | None
    model: str | None
    direction: Direction
    read_at: BudgetPoint
    samples: int
    left_out: int
    failures: int
    mean: float | None
    sd: float | None
    cost: Cost
    cohort: Cohort = field(repr=False, compare=False)
    pool: ScorePool = field(repr=False, compare=False)
    expected_best: tuple[Point, ...] = ()
    normal: NormalModel | None = None
    metrics: tuple[HeldOut, ...] = ()
    progress: tuple[Stage, ...] = ()
    forum: ForumSummary | None = None

    @property
    def setting(self) -> str:
        """What sets it apart, other than its task and team size."""
        return _setting(self.label, self.variant)

    def name_within(self, setting: str) -> str:
        """Without repeating what a heading has said."""
        implied = set(self.setting.split(", ")) <= {"", *setting.split(", ")}
        return size_name(self.team_size) if implied else self.name


def form_groups(cohorts: Sequence[Cohort], metric: str | None = None) -> list[Group]:
    """With their pools but no curves yet, in an order that the inputs' order cannot change."""
    if len(cohorts) > MOST_GROUPS:
        raise BadInput(
            f"these inputs make {len(cohorts):,} groups, and a report holds {MOST_GROUPS}",
            "Report fewer tasks at a time. In a CSV file, teams to be pooled share one label.",
        )
    named = [(cohort, variant(cohort, cohorts)) for cohort in cohorts]
    named.sort(key=lambda pair: _place(*pair))
    return [
        _group(index, _usable(cohort, metric), differs, metric)
        for index, (cohort, differs) in enumerate(named)
    ]


def with_curve(group: Group) -> Group:
    return replace(group, expected_best=tuple(curve(group.pool, group.team_size)))


def with_details(group: Group) -> Group:
    if not group.samples:
        return group
    counts = (point.n for point in group.expected_best)
    return replace(
        group,
        normal=normal_model(group.pool, group.team_size, counts),
        metrics=tuple(
            _held_out(group.cohort, n) for n in metric_names([group.cohort])[:MOST_METRICS]
        ),
        progress=_progress(group.cohort),
        forum=_forum(group.cohort),
    )


def metric_names(cohorts: Sequence[Cohort]) -> list[str]:
    samples = (sample for cohort in cohorts for sample in cohort.samples)
    return sorted({name for sample in samples for name in sample.metrics if _has(sample, name)})


def _place(cohort: Cohort, differs: str | None) -> tuple[str, str, int, str, str]:
    return (
        cohort.task or "",
        cohort.label or "",
        cohort.team_size,
        differs or "",
        repr(cohort.conditions),
    )


def _setting(label: str | None, differs: str | None) -> str:
    return ", ".join(short(part) for part in (label, differs) if part)


def _has(sample: TeamOutcome, metric: str) -> bool:
    return metric in sample.metrics and abs(sample.metrics[metric]) <= LARGEST


def _usable(cohort: Cohort, metric: str | None) -> Cohort:
    usable = replace(cohort, samples=[], absences=list(cohort.absences))
    for sample in cohort.samples:
        if abs(cohort.or_failure(sample.score)) > LARGEST:
            usable.add(ExcludedTeam(sample.source, sample.team, f"its score is beyond {LARGEST:g}"))
        elif metric and sample.score is not None and not _has(sample, metric):
            usable.add(ExcludedTeam(sample.source, sample.team, f"it has no value of {metric}"))
        else:
            usable.add(sample)
    return usable


def _group(index: int, cohort: Cohort, differs: str | None, metric: str | None) -> Group:
    samples = cohort.samples
    if metric and samples:
        pool = _metric_pool(cohort, metric)
    else:
        pool = ScorePool.of_scores((cohort.or_failure(s.score) for s in samples), cohort.direction)
    setting = _setting(cohort.label, differs)
    return Group(
        id=index,
        name=size_name(cohort.team_size) + (f" ({setting})" if setting else ""),
        task=cohort.task,
        label=cohort.label,
        team_size=cohort.team_size,
        variant=differs,
        model=cohort.model,
        direction=cohort.direction,
        read_at=cohort.point,
        samples=len(samples),
        left_out=len(cohort.absences),
        failures=sum(sample.score is None for sample in samples),
        mean=pool.sign * pool.best(1) + 0.0 if samples else None,
        sd=pool.sd if len(samples) > 1 else None,
        cost=mean_cost([sample.cost for sample in samples]),
        cohort=cohort,
        pool=pool,
    )


def _metric_pool(cohort: Cohort, metric: str) -> ScorePool:
    """A team with no valid submission has no metric, and takes the failure score for it."""
    samples = [s for s in cohort.samples if s.score is None or _has(s, metric)]
    values = (cohort.or_failure(sample.metrics.get(metric)) for sample in samples)
    return ScorePool.of_metric((sample.score for sample in samples), values, cohort.direction)


def _held_out(cohort: Cohort, name: str) -> HeldOut:
    pool = _metric_pool(cohort, name)
    return HeldOut(name, len(pool), estimate(pool), estimate(pool, len(pool)))


def _progress(cohort: Cohort) -> tuple[Stage, ...]:
    if not all(sample.earlier for sample in cohort.samples):
        return ()
    by_team = ((*sample.earlier, sample.score) for sample in cohort.samples)
    by_stage = [list(map(cohort.or_failure, scores)) for scores in zip(*by_team, strict=True)]
    return tuple(
        Stage(share, estimate(ScorePool.of_scores(scores, cohort.direction)))
        for share, scores in zip((*EARLIER, 1.0), by_stage, strict=True)
        if max(map(abs, scores)) <= LARGEST
    )


def _forum(cohort: Cohort) -> ForumSummary | None:
    if not (uses := [sample.forum for sample in cohort.samples if sample.forum]):
        return None
    return ForumSummary(
        posts=sum(use.posts for use in uses),
        reads=sum(use.reads for use in uses),
        agents=len(uses) * cohort.team_size,
        agents_posting=sum(use.posters for use in uses),
        agents_reading=sum(use.readers for use in uses),
        silent_teams=sum(not use.posts for use in uses),
    )
