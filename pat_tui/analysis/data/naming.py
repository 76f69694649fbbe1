"""Telling cohorts apart that have the same task and label, by naming what differs."""

from collections.abc import Sequence
from dataclasses import fields

from pat_tui.analysis.data.outcomes import Cohort
from pat_tui.domain.experiment.spec import Conditions
from pat_tui.domain.inference.model import Sampling

_HASH_SHOWN = 8


def variant(cohort: Cohort, cohorts: Sequence[Cohort]) -> str | None:
    alike = [other for other in cohorts if (other.task, other.label) == (cohort.task, cohort.label)]
    if (own := cohort.conditions) is None:
        if len({other.settings for other in alike if not other.conditions}) > 1:
            return cohort.settings or None
        return "from CSV" if any(other.conditions for other in alike) else None
    others = [other.conditions for other in alike if other.conditions]
    parts = []
    for name in (field.name for field in fields(Conditions)):
        if name in ("team_size", "forum") or len({getattr(other, name) for other in others}) == 1:
            continue
        if name == "model":
            namesakes = {
                c.conditions.model for c in alike if c.conditions and c.model == cohort.model
            }
            weights = f" {own.model[:_HASH_SHOWN]}" if len(namesakes) > 1 else ""
            parts.append(f"model {cohort.model}{weights}")
        elif name == "sampling":
            parts += _sampling(own.sampling, [other.sampling for other in others])
        else:
            parts.append(_setting(name, getattr(own, name)))
    if own.team_size > 1 and not own.forum and "forum=off" not in (cohort.label or ""):
        parts.append("no forum")
    elif own.forum and any(o.team_size > 1 and not o.forum for o in others):
        parts.append("forum")
    return ", ".join(parts) or None


def _setting(name: str, value: object) -> str:
    if name == "budget":
        return str(value)
    if value is None:
        value = "unlimited" if name == "reasoning_tokens" else "default"
    elif name in ("task", "prompts", "template", "reasoning_message"):
        value = str(value)[:_HASH_SHOWN]
    return f"{name.replace('_', ' ')} {value}"


def _sampling(own: Sampling, others: Sequence[Sampling]) -> list[str]:
    return [
        f"{name} {'unset' if value is None else value}"
        for name, value in own
        if len({getattr(other, name) for other in others}) > 1
    ]
