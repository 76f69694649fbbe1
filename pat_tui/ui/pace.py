"""How fast a run is going, and how long it has left."""

from collections.abc import Container, Sequence

from pat_tui.domain.machine import MachineSample
from pat_tui.domain.status import RunStatus

# Tokens are counted when a reply ends, so a rate over a few seconds would jump about.
_SMOOTHING = 15  # readings


def token_rate(samples: Sequence[MachineSample], replicas: Container[int] | None = None) -> float:
    """Generated tokens per second at the last of the samples, on some replicas or on all."""
    recent = samples[-_SMOOTHING:]
    totals = [
        sum(
            replica.usage.generated_tokens
            for replica in sample.serving.replicas
            if replicas is None or replica.number in replicas
        )
        for sample in recent
    ]
    # The counts start again when a run is resumed.
    first = max((n for n in range(1, len(totals)) if totals[n] < totals[n - 1]), default=0)
    seconds = recent[-1].at - recent[first].at if recent else 0.0
    return (totals[-1] - totals[first]) / seconds if seconds > 0 else 0.0


def token_rates(samples: Sequence[MachineSample]) -> list[float]:
    """The rate at each sample that has enough before it."""
    ends = range(_SMOOTHING, len(samples) + 1)
    return [token_rate(samples[end - _SMOOTHING : end]) for end in ends]


def seconds_left(status: RunStatus, rate: float) -> float | None:
    """An estimate for the agents that are running, whatever the unit of their budgets.

    Each is taken to go on generating as many tokens for each share of its budget as it has so far.
    """
    running = [a for team in status.teams for a in team.agents if a.state == "running"]
    wholes = {a.id: a.generated_tokens / a.budget_used for a in running if a.budget_used}
    if not wholes or not rate:
        return None
    typical = sum(wholes.values()) / len(wholes)
    return sum(wholes.get(a.id, typical) * (1 - a.budget_used) for a in running) / rate
