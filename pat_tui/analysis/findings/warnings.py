"""What a reader must know before trusting a report's groups."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pat_tui.analysis.data.outcomes import END
from pat_tui.analysis.render.wording import listed, number, short
from pat_tui.analysis.stats.groups import MOST_METRICS, Group, metric_names
from pat_tui.domain.units import plural

FEW_TEAMS = 10


def cautions(groups: Sequence[Group], metric: str | None, at_tokens: int | None) -> list[str]:
    found = list(_failure_scores(groups))
    samples = [sample for group in groups for sample in group.cohort.samples]
    if few := [title(g) for g in groups if 1 < g.samples < FEW_TEAMS and g.pool.spread]:
        found.append(
            f"With fewer than {FEW_TEAMS} teams an interval can be too narrow: {listed(few, 3)}."
        )
    if errors := sum(sample.verifier_errors for sample in samples):
        found.append(
            f"The verifier failed on {plural(errors, 'submission')} of teams that count, so "
            "their scores may be understated."
        )
    if any(sample.usage_estimated for sample in samples):
        found.append("A server reported no token counts, so some tokens and dollars are estimates.")
    if any(group.read_at != END for group in groups):
        found.append(
            "A score read before the budget's end lacks the automatic last submission, so a run "
            "with that smaller budget could score better."
        )
    if at_tokens and (whole := [title(g) for g in groups if g.read_at == END]):
        found.append(f"The whole budget is within {at_tokens:,} tokens for {listed(whole, 3)}.")
    if metric and any(group.failures for group in groups):
        found.append(f"A team with no valid submission takes failure_score as its {short(metric)}.")
    if any(len(metric_names([group.cohort])) > MOST_METRICS for group in groups):
        found.append(f"A group lists its first {MOST_METRICS} metrics; --metric reads any other.")
    return found


def title(group: Group) -> str:
    return f"{group.name} on {short(group.task)}" if group.task else group.name


def _failure_scores(groups: Sequence[Group]) -> Iterator[str]:
    beaten: dict[tuple[str, float], list[float]] = defaultdict(list)
    for cohort in (group.cohort for group in groups if group.cohort.conditions):
        failure, scores = cohort.failure_score, (sample.score for sample in cohort.samples)
        for score in scores:
            if score is not None and cohort.direction.beats(failure, score):
                beaten[cohort.task or "", failure].append(score)
    for (task, failure), valid in beaten.items():
        worst = max(valid, key=lambda score: abs(score - failure))
        yield (
            f"On {short(task)}, failure_score ({number(failure)}) beats a valid score "
            f"({number(worst)}), so failing counts as doing better. In task.toml, make it worse "
            "than any real result."
        )
