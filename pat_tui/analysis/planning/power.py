"""The chance that a report on a sweep tells two team sizes apart, by simulating such sweeps.

It applies the rule of `compare.comparisons` to hundreds of sweeps at once, with fewer draws.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from pat_tui.analysis.compare.comparisons import FEWEST_FOR_VERDICT
from pat_tui.analysis.compare.matches import Match, form_series, size_matches
from pat_tui.analysis.data.outcomes import Cohort, TeamOutcome
from pat_tui.analysis.stats.groups import form_groups
from pat_tui.analysis.stats.intervals import TAIL
from pat_tui.analysis.stats.score_pool import Floats
from pat_tui.domain.verdict import Direction

Singles = NDArray[np.float32]

_SWEEPS = 200
_DRAWS = 200
_NEGLIGIBLE = 1e-5


def verdict_chances(pilots: Mapping[int, Floats], agents: int) -> dict[int, float]:
    """For each size, the chance of a verdict against the smallest, at equal agents.

    `pilots` holds each size's scores, where more is better. Each size gets `agents` agents.
    """
    smallest, *others = sorted(pilots)
    chances = dict.fromkeys(others, 0.0)
    lowest = min(scores.min() for scores in pilots.values())
    scale = max(scores.max() for scores in pilots.values()) - lowest
    random = np.random.default_rng(agents)
    sweeps = {
        size: _SimulatedPools((scores - lowest) / (scale or 1), agents // size, random)
        for size, scores in pilots.items()
        if agents // size >= FEWEST_FOR_VERDICT
    }
    matches = matches_of({size: [0.0] * (agents // size) for size in sweeps})
    if not matches:
        return chances
    summaries, furthest = [], np.full((2, _SWEEPS, _DRAWS), -np.inf, np.float32)
    for match in matches:
        own, other = sweeps[match.group.team_size], sweeps[match.rival.team_size]
        spread = np.maximum(own.top, other.top) - np.minimum(own.bottom, other.bottom)
        # How far each side is ahead, by the draws that are least in its favour.
        leads = own.draws(int(match.n), spread) - other.draws(int(match.rival_n), spread)[::-1]
        leads[1] *= -1
        means, sds = leads.mean(axis=2, keepdims=True), leads.std(axis=2, keepdims=True)
        np.maximum(furthest, (means - leads) / np.where(sds > 0, sds, np.inf), out=furthest)
        summaries.append((means[..., 0], sds[..., 0]))
    stretch = np.quantile(furthest, 1 - TAIL, axis=2)
    for size in others:
        pairs = ({m.group.team_size, m.rival.team_size} for m in matches)
        own_summaries = (s for s, p in zip(summaries, pairs, strict=True) if p == {smallest, size})
        clear = [(means > stretch * sds).any(axis=0) for means, sds in own_summaries]
        chances[size] = float(np.any(clear, axis=0).mean()) if clear else 0.0
    return chances


def matches_of(
    scores: Mapping[int, Sequence[float]], direction: Direction = Direction.MAXIMIZE
) -> list[Match]:
    """The comparisons at equal agents that a report makes between sizes with these scores."""
    cohorts = [
        Cohort(None, None, size, direction, samples=[TeamOutcome("", "", each) for each in own])
        for size, own in scores.items()
    ]
    return size_matches(form_series(form_groups(cohorts)))


def simulated_scores(pilot: Floats, shape: tuple[int, int], random: np.random.Generator) -> Floats:
    """Scores like the pilot's, with the same mean and variance.

    Plain resampling would give every large pool the same top score, and so verdicts too easily.
    Only scores that several teams share, such as a failure's or a ceiling, are left as they are.
    """
    _, places, counts = np.unique(pilot, return_inverse=True, return_counts=True)
    free = counts[places] == 1
    picks = random.integers(len(pilot), size=shape)
    if free.sum() < 2:
        return pilot[picks]
    mean, sd = pilot[free].mean(), pilot[free].std()
    width = 1.06 * free.sum() ** -0.2  # Silverman's rule
    noisy = pilot[picks] - mean + width * sd * random.standard_normal(shape)
    smoothed = mean + noisy * pilot[free].std(ddof=1) / (sd * np.hypot(1, width) or 1)
    least, most = (None if free[i] else pilot[i] for i in (pilot.argmin(), pilot.argmax()))
    return np.where(free[picks], smoothed, pilot[picks]).clip(
        -np.inf if least is None else least, most
    )


class _SimulatedPools:
    """One size's pool in each simulated sweep, and padded Dirichlet draws of its expected best."""

    def __init__(self, pilot: Floats, teams: int, random: np.random.Generator) -> None:
        scores = np.sort(simulated_scores(pilot, (_SWEEPS, teams), random)).astype(np.float32)
        self.bottom, self.top = scores[:, :1], scores[:, -1:]
        self._steps, self._sd = np.diff(scores), scores.std(axis=1, ddof=1, keepdims=True)
        self._uniforms = np.sort(random.random((teams, _DRAWS)), axis=0)
        self._drawn: dict[int, tuple[Singles, Singles]] = {}

    def draws(self, n: int, spread: Singles) -> Singles:
        """The lower and the upper sums, by sweep and draw. Equal scores are padded by `spread`."""
        if n not in self._drawn:
            powers = self._uniforms**n
            powers = np.where(powers > _NEGLIGIBLE, powers, 0).astype(np.float32)
            first = min(max(0, int(powers.any(axis=1).argmax()) - 1), len(powers) - 2)
            # Not `@`, for the reason in stats/intervals.py.
            shifts = (powers[first + 1 :], powers[first:-1])
            below = [np.einsum("sk,kd->sd", self._steps[:, first:], each) for each in shifts]
            self._drawn[n] = self.top - np.array(below), np.array([-powers[:1], 1 - powers[-1:]])
        sums, padding = self._drawn[n]
        pad = np.where(self.top > self.bottom, self._sd, spread)
        return np.asarray(sums + pad * padding, np.float32)
