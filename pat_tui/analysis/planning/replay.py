"""A schedule's expected best, when its teams are drawn with replacement from recorded ones."""

from collections.abc import Iterator

import numpy as np

from pat_tui.analysis.planning.schedule import Cut, Schedule
from pat_tui.analysis.planning.score_grid import Indices, ScoreGrid
from pat_tui.analysis.stats.score_pool import Floats

_FEW_KEPT = 12  # a replay that keeps more than this is drawn fewer times, to bound its work


class Replay:
    """Draws runs from a grid's teams, each with its chance in `weights`. More is better."""

    def __init__(
        self, grid: ScoreGrid, draws: int, seed: int = 0, weights: Floats | None = None
    ) -> None:
        self._grid, self._draws, self._seed = grid, draws, seed
        weights = np.ones(len(grid)) if weights is None else weights
        self._weights = weights / weights.sum()
        self._rankings: dict[float, _WeightedRanking] = {}

    def expected_best(self, schedule: Schedule) -> float:
        """The leader is never stopped, so the best of all teams is among the last ones kept."""
        grid = self._grid
        scores = grid.scores[grid.row(schedule.per_agent)]
        if schedule.keep:
            *_, last = self._kept(schedule)
            return float(grid.or_failure(scores[last].max(axis=1)).mean())
        order = np.argsort(scores)
        at_most = np.cumsum(self._weights[order]).clip(max=1) ** schedule.teams
        values = grid.or_failure(scores[order])
        return float(values[-1] - np.sum(at_most[:-1] * np.diff(values)))

    def winners(self, schedule: Schedule) -> Indices:
        """The best team of each run. With no rounds, only the best of all teams."""
        scores = self._grid.scores[self._grid.row(schedule.per_agent)]
        *_, last = np.arange(len(scores))[None], *self._kept(schedule)
        return np.take_along_axis(last, scores[last].argmax(axis=1)[:, None], axis=1)[:, 0]

    def unknown_share(self, schedule: Schedule) -> float:
        """The largest share of a stage's teams whose curves are not known to the stage's end."""
        ends = [*(cut.at for cut in schedule.keep), schedule.per_agent]
        first, *later = (~self._grid.known[self._grid.row(end)] for end in ends)
        if not any(each.any() for each in (first, *later)):
            return 0.0
        stages = zip(later, self._kept(schedule), strict=True)
        return float(max([self._weights[first].sum(), *(each[at].mean() for each, at in stages)]))

    def _kept(self, schedule: Schedule) -> Iterator[Indices]:
        """The teams that pass each round, with a row for each run."""
        if not schedule.keep:
            return
        random = np.random.default_rng(self._seed)  # the same luck for every schedule
        teams = self._first_kept(schedule.teams, schedule.keep[0], random)
        yield teams
        for cut in schedule.keep[1:]:
            # Teams begin in no order of merit, so a tie that goes to the earlier is one by lot.
            ranks = self._grid.ranks[self._grid.row(cut.at)][teams] + random.random(teams.shape)
            best = np.argpartition(-ranks, cut.teams - 1, axis=1)[:, : cut.teams]
            teams = np.take_along_axis(teams, best, axis=1)
            yield teams

    def _first_kept(self, teams: int, cut: Cut, random: np.random.Generator) -> Indices:
        """Draws only the best, as the lowest of so many uniforms, so the rest cost nothing."""
        draws = max(self._draws * _FEW_KEPT // max(cut.teams, _FEW_KEPT), 8)
        gaps = (
            random.standard_exponential((cut.teams, draws))
            / (teams - np.arange(cut.teams))[:, None]
        )
        from_top = -np.expm1(-np.cumsum(gaps, axis=0)).T
        if cut.at not in self._rankings:
            standings = self._grid.standings[self._grid.row(cut.at)]
            self._rankings[cut.at] = _WeightedRanking(standings, self._weights)
        return self._rankings[cut.at].teams_at(from_top, random)


class _WeightedRanking:
    """Teams from the best down, each as wide as its weight, over the range from 0 to 1."""

    def __init__(self, standings: Floats, weights: Floats) -> None:
        self._order = np.argsort(-standings, kind="stable")
        levels = -standings[self._order]
        edges = np.concatenate(([0], np.cumsum(weights[self._order])))
        first, stop = np.searchsorted(levels, levels), np.searchsorted(levels, levels, "right")
        self._edges, self._tied = edges[1:-1], stop - first > 1
        self._starts, self._widths = edges[first], edges[stop] - edges[first]

    def teams_at(self, positions: Floats, random: np.random.Generator) -> Indices:
        """Where several teams have the same score, any of them is as likely."""
        places = np.searchsorted(self._edges, positions, "right")
        if (redrawn := self._tied[places]).any():
            among = places[redrawn]
            again = self._starts[among] + random.random(len(among)) * self._widths[among]
            places[redrawn] = np.searchsorted(self._edges, again, "right")
        return self._order[places]
