"""Each team's best score against the tokens that it has spent."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import dataclass, replace

from pat_tui.domain.verdict import Direction


@dataclass(frozen=True)
class Curve:
    """`gains` are (tokens, score) for each new best. It runs level from the last to `tokens`."""

    gains: tuple[tuple[int, float], ...] = ()
    tokens: int = 0

    @property
    def flat_for(self) -> int:
        """Tokens since the last gain."""
        return max(0, self.tokens - (self.gains[-1][0] if self.gains else 0))

    def best_at(self, tokens: float) -> float | None:
        reached = bisect_right(self.gains, tokens, key=lambda gain: gain[0])
        return self.gains[reached - 1][1] if reached else None

    def scoring(self, tokens: int, score: float, direction: Direction) -> "Curve":
        last_tokens, best = self.gains[-1] if self.gains else (0, None)
        if not direction.beats(score, best):
            return self
        # A slow verdict can come after that of a later submission.
        return replace(self, gains=(*self.gains, (max(tokens, last_tokens), score)))


@dataclass(frozen=True)
class Scale:
    """The range of scores that is worth the room."""

    worst: float = 0.0
    best: float = 0.0

    def share(self, score: float) -> float:
        """0 at the worst and 1 at the best. Halving keeps the largest floats from overflowing."""
        span = self.best / 2 - self.worst / 2
        return max(-1.0, (score / 2 - self.worst / 2) / span) if span else 1.0


def scale_of(curves: Collection[Curve], direction: Direction) -> Scale:
    """Every team's best is in range. The worst tenth of all gains need not be, as first attempts
    are often so poor that they would flatten everything else."""
    scores = sorted((score for curve in curves for _, score in curve.gains), key=direction.rank)
    if not scores:
        return Scale()
    bests = [curve.gains[-1][1] for curve in curves if curve.gains]
    return Scale(max(*bests, scores[-1 - len(scores) // 10], key=direction.rank), scores[0])
