"""A run's rate of tokens, and an estimate of its time left."""

from collections.abc import Container, Sequence

from pat_tui.domain.experiment.status import AgentStatus, RunStatus
from pat_tui.domain.machine import MachineSample

# Some servers send a reply's tokens all at once, so a rate over a few seconds would jump about.
_SMOOTHING = 15  # samples


def token_rate(samples: Sequence[MachineSample], replicas: Container[int] | None = None) -> float:
    """Generated tokens per second at the last of the samples, on some replicas or on all."""
    recent = samples[-_SMOOTHING:]
    readings = [
        [each for each in sample.serving.replicas if replicas is None or each.number in replicas]
        for sample in recent
    ]
    totals = [sum(each.usage.generated_tokens for each in reading) for reading in readings]
    pending = [sum(each.pending_tokens for each in reading) for reading in readings]
    # The counts start again when a run is resumed.
    first = max((n for n in range(1, len(totals)) if totals[n] < totals[n - 1]), default=0)
    seconds = recent[-1].at - recent[first].at if recent else 0.0
    if seconds <= 0:
        return 0.0
    # The pending tokens of an attempt that failed never reach the total.
    return max(0, totals[-1] + pending[-1] - totals[first] - pending[first]) / seconds


def token_rates(samples: Sequence[MachineSample]) -> list[float]:
    """The rate at each sample that has enough earlier ones to smooth it."""
    ends = range(_SMOOTHING, len(samples) + 1)
    return [token_rate(samples[end - _SMOOTHING : end]) for end in ends]


def seconds_left(status: RunStatus, rate: float) -> float | None:
    """An estimate for the agents that are running, whatever the unit of their budgets.

    It assumes that each keeps generating as many tokens per share of its budget as it has so far.
    """
    running = [a for team in status.teams for a in team.agents if a.state == "running"]
    totals = {a.id: total for a in running if (total := _final_tokens(a))}
    if not totals or not rate:
        return None
    typical = sum(totals.values()) / len(totals)
    return sum(totals.get(a.id, typical) * (1 - a.budget_so_far) for a in running) / rate


def _final_tokens(agent: AgentStatus) -> float | None:
    """The tokens that the agent will have generated when its budget ends."""
    if agent.budget_used:
        return agent.generated_tokens / agent.budget_used
    return agent.granted.tokens if agent.pending_tokens else None
