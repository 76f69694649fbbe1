"""Each team as a report reads it, for exports and for analyses of one's own."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pat_tui.analysis.data.cohorts import gather
from pat_tui.analysis.data.inputs import load
from pat_tui.analysis.data.outcomes import Cost, ForumUse
from pat_tui.analysis.data.prices import Prices
from pat_tui.analysis.stats.groups import Group, form_groups
from pat_tui.domain.errors import BadInput


@dataclass(frozen=True)
class TeamResult:
    """A team that is `left_out`, for that reason, has no score and no cost.

    One that `failed` had no valid submission, and has the task's failure score. One that is
    `elsewhere` is left out because its shard was not given.
    """

    group: Group
    source: str
    team: str
    left_out: str | None = None
    score: float | None = None
    failed: bool = False
    cost: Cost = field(default_factory=Cost)
    metrics: Mapping[str, float] = field(default_factory=dict)
    forum: ForumUse | None = None
    elsewhere: bool = False


def team_results(*folders: str | os.PathLike[str]) -> list[TeamResult]:
    """Of runs and sweeps, by group, then run, then team."""
    inputs = load(map(Path, folders))
    if inputs.files:
        raise BadInput(f"{inputs.files[0][0]} is a file", "Give a run's or a sweep's folder.")
    groups = form_groups(gather(inputs.runs, inputs.planned, Prices()).cohorts)
    results = (result for group in groups for result in _results(group))
    return sorted(results, key=lambda r: (r.group.id, r.source, len(r.team), r.team))


def _results(group: Group) -> Iterator[TeamResult]:
    for absence in group.cohort.absences:
        yield TeamResult(
            group, absence.source, absence.team, absence.reason, elsewhere=absence.elsewhere
        )
    for sample in group.cohort.samples:
        yield TeamResult(
            group,
            sample.source,
            sample.team,
            score=group.cohort.or_failure(sample.score),
            failed=sample.score is None,
            cost=sample.cost,
            metrics=sample.metrics,
            forum=sample.forum,
        )
