"""Naming the settings that tell apart cohorts with the same task and label."""

from collections.abc import Iterator, Sequence
from dataclasses import fields

from pat_tui.analysis.data.outcomes import Cohort
from pat_tui.domain.experiment.spec import Conditions

_HASHED = ("task", "prompts", "template", "reasoning_message")
_HASH_SHOWN = 8


def variant_of(cohort: Cohort, cohorts: Sequence[Cohort]) -> str | None:
    """Words such as "temperature 1.5, no forum", or None if the cohort needs none."""
    alike = [other for other in cohorts if (other.task, other.label) == (cohort.task, cohort.label)]
    if (own := cohort.conditions) is None:
        if len({other.settings for other in alike if not other.conditions}) > 1:
            return cohort.settings or None
        return "from CSV" if any(other.conditions for other in alike) else None
    others = [other.conditions for other in alike if other.conditions]
    weights = {c.conditions.model for c in alike if c.conditions and c.model == cohort.model}
    model = f"{cohort.model} {own.model[:_HASH_SHOWN]}" if len(weights) > 1 else cohort.model
    parts = list(_differences(own, others, model))
    if own.team_size > 1 and not own.forum and "forum=off" not in (cohort.label or ""):
        parts.append("no forum")
    elif own.forum and any(other.team_size > 1 and not other.forum for other in others):
        parts.append("forum")
    return ", ".join(parts) or None


def _differences(own: Conditions, others: Sequence[Conditions], model: str | None) -> Iterator[str]:
    for name in (field.name for field in fields(Conditions)):
        if name in ("team_size", "forum") or len({getattr(other, name) for other in others}) == 1:
            continue
        value = model if name == "model" else getattr(own, name)
        if name == "sampling":
            for key, setting in own.sampling:
                if len({getattr(other.sampling, key) for other in others}) > 1:
                    yield f"{key} {'unset' if setting is None else setting}"
        elif name == "budget":
            yield str(value)
        else:
            shown = str(value)[: _HASH_SHOWN if name in _HASHED else None]
            if value is None:
                shown = "unlimited" if name == "reasoning_tokens" else "default"
            yield f"{name.replace('_', ' ')} {shown}"
