"""Each team's best score against the tokens that it has spent."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, replace

from pat_tui.domain.verdict import Direction


@dataclass(frozen=True)
class ScoreCurve:
    """`gains` holds (tokens, score) for each new best. `tokens` is the team's total so far.

    A fork's curve goes on from its parent's, so both count the tokens that it inherited.
    """

    gains: tuple[tuple[int, float], ...] = ()
    tokens: int = 0

    @property
    def tokens_since_gain(self) -> int:
        return max(0, self.tokens - (self.gains[-1][0] if self.gains else 0))

    def best_at(self, tokens: float) -> float | None:
        reached = bisect_right(self.gains, tokens, key=lambda gain: gain[0])
        return self.gains[reached - 1][1] if reached else None

    def with_score(self, tokens: int, score: float, direction: Direction) -> "ScoreCurve":
        last_tokens, best = self.gains[-1] if self.gains else (0, None)
        if not direction.beats(score, best):
            return self
        # A slow verdict can come after that of a later submission.
        return replace(self, gains=(*self.gains, (max(tokens, last_tokens), score)))


@dataclass(frozen=True)
class ScoreRange:
    """The range of scores that the chart and the trends show."""

    worst: float = 0.0
    best: float = 0.0

    def share(self, score: float) -> float:
        """0 at the worst and 1 at the best. Halving keeps the largest floats from overflowing."""
        span = self.best / 2 - self.worst / 2
        return max(-1.0, (score / 2 - self.worst / 2) / span) if span else 1.0


def score_range(curves: Collection[ScoreCurve], direction: Direction) -> ScoreRange:
    """Includes every team's best, but may leave out the worst tenth of all gains: first attempts
    are often so poor that they would flatten everything else."""
    scores = sorted((score for curve in curves for _, score in curve.gains), key=direction.rank)
    if not scores:
        return ScoreRange()
    bests = [curve.gains[-1][1] for curve in curves if curve.gains]
    return ScoreRange(max(*bests, scores[-1 - len(scores) // 10], key=direction.rank), scores[0])
