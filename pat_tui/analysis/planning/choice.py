"""Choosing among schedules, and measuring on other teams how much the choice flatters itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pat_tui.analysis.planning.candidates import Candidates
from pat_tui.analysis.planning.replay import Replay
from pat_tui.analysis.planning.schedule import Schedule
from pat_tui.analysis.planning.score_grid import Flags, Indices, ScoreGrid
from pat_tui.analysis.stats.intervals import TAIL, percentile
from pat_tui.analysis.stats.score_pool import Floats

_SPLITS = 6
_DRAWS_TO_CHOOSE = 150
_DRAWS_TO_PROMISE = 20_000
_REWEIGHTINGS = 200
_WORTHWHILE = 0.02  # standard deviations of a team's score; less is the noise of the draws


@dataclass(frozen=True)
class Choice:
    """A schedule, and by how much such a choice does better on its own teams than on others."""

    schedule: Schedule
    grid: ScoreGrid
    optimism: float

    def expected_best(self) -> float:
        """More is better. It is never below the worst result recorded."""
        value = Replay(self.grid, _DRAWS_TO_PROMISE).expected_best(self.schedule) - self.optimism
        return max(value, float(self.grid.results(self.schedule.per_agent).min()))

    def bounds(self) -> tuple[float, float]:
        """The padded Dirichlet interval of docs/statistics.md, with whole curves for scores."""
        grid, random = self.grid, np.random.default_rng(1)
        points = (*(cut.at for cut in self.schedule.keep), self.schedule.per_agent)
        grid = grid.at_points(points)
        results = grid.results(points[-1])
        pad = float(np.std(results, ddof=1))
        winners = Replay(grid, _DRAWS_TO_CHOOSE).winners(self.schedule)
        worst = _with_extra(grid, int(results.argmin()), results.min() - pad)
        lower, upper = [], []
        for seed in range(_REWEIGHTINGS):
            winner = random.choice(winners)
            best = _with_extra(grid, winner, results[winner] + pad)
            weights = random.standard_exponential(grid.family.max() + 2)[best.family]
            low, high = (Replay(each, _DRAWS_TO_CHOOSE, seed, weights) for each in (worst, best))
            lower.append(low.expected_best(self.schedule) - self.optimism)
            upper.append(high.expected_best(self.schedule) - self.optimism)
        return percentile(np.array(lower), TAIL), percentile(np.array(upper), 1 - TAIL)


def choose(pools: Sequence[Candidates]) -> tuple[Choice, Choice | None]:
    """The best schedule, and the best with no rounds if any can be replayed.

    Rounds are chosen only if, picked on one half of the teams, they win on the other half.
    """
    entries = [(schedule, pool.grid) for pool in pools for schedule in pool.schedules]
    values = np.concatenate([_on_halves(pool) for pool in pools], axis=-1)
    plain = np.array([not schedule.keep for schedule, _ in entries])

    def best(among: Flags) -> tuple[Choice, float]:
        own = values[..., among]
        picks = _best_index(own)[..., None]
        seen, unseen = (np.take_along_axis(each, picks, -1).mean() for each in (own, own[:, ::-1]))
        schedule, grid = entries[np.flatnonzero(among)[_best_index(own.mean(axis=(0, 1)))]]
        return Choice(schedule, grid, max(0.0, float(seen - unseen))), float(unseen)

    if plain.all() or not plain.any():
        only, _ = best(np.ones_like(plain))
        return only, only if plain.all() else None
    (fixed, fixed_unseen), (staged, staged_unseen) = best(plain), best(~plain)
    gain = min(staged_unseen - fixed_unseen, staged.expected_best() - fixed.expected_best())
    spread = float(np.std(staged.grid.results(staged.schedule.per_agent)))
    return staged if gain > _WORTHWHILE * spread else fixed, fixed


def _best_index(values: Floats) -> Indices:
    """Of equals the last, which among plain schedules is the one with the longest budget."""
    return np.asarray(values.shape[-1] - 1 - values[..., ::-1].argmax(axis=-1))


def _on_halves(pool: Candidates) -> Floats:
    """Every schedule's expected best, by split, half and schedule."""
    replays = (Replay(half, _DRAWS_TO_CHOOSE, i) for i, half in enumerate(_halves(pool.grid), 1))
    values = [[replay.expected_best(each) for each in pool.schedules] for replay in replays]
    return np.array(values).reshape(_SPLITS, 2, -1)


def _halves(grid: ScoreGrid) -> Iterator[ScoreGrid]:
    """Each half gets half of the long curves, and no curve is parted from one that it follows."""
    random = np.random.default_rng(grid.team_size)
    families = np.unique(grid.family)
    reach = np.zeros(len(grid))
    np.maximum.at(reach, grid.family, grid.known.sum(axis=0))
    for _ in range(_SPLITS):
        order = families[np.lexsort((random.random(len(families)), -reach[families]))]
        for half in (order[::2], order[1::2]):
            yield grid.of_teams(np.flatnonzero(np.isin(grid.family, half)))


def _with_extra(grid: ScoreGrid, like: int, result: float) -> ScoreGrid:
    """With one more team, which stands just above the team `like` at each round."""
    more = grid.of_teams(np.append(np.arange(len(grid)), like))
    more.scores[-1, -1] = result
    more.standings[:, -1] = np.nextafter(more.standings[:, -1], np.inf)
    return replace(more, family=np.append(grid.family, grid.family.max() + 1))
