"""The curves of one team size, read at the points of the budget that a plan may use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pat_tui.analysis.data.team_curves import TeamCurve
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.analysis.stats.score_pool import Floats, sign_of

Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

MOST_TEAMS = 2000


@dataclass(frozen=True, eq=False)
class ScoreGrid:
    """Each array has a row for each point and a column for each team.

    More is always better, and a team with no valid score has minus infinity. A budget that ends at
    a point gives `scores`. A round there sees `standings`, which include the turn in progress.

    A curve is `recorded` up to its end. From there it follows a team that stood no higher and went
    on, with which it then shares a `family`. If there is no such team, it is not `known`, and its
    last score is only a lower bound.
    """

    team_size: int
    points: tuple[float, ...]
    failure: float
    scores: Floats
    standings: Floats
    recorded: Flags
    known: Flags
    family: Indices

    def __len__(self) -> int:
        return len(self.family)

    def row(self, point: float) -> int:
        return self.points.index(point)

    def results(self, point: float) -> Floats:
        return self.or_failure(self.scores[self.row(point)])

    def or_failure(self, scores: Floats) -> Floats:
        return np.where(scores > -np.inf, scores, self.failure)

    def of_teams(self, teams: Indices) -> "ScoreGrid":
        return replace(
            self,
            scores=self.scores[:, teams],
            standings=self.standings[:, teams],
            recorded=self.recorded[:, teams],
            known=self.known[:, teams],
            family=self.family[teams],
        )

    def at_points(self, points: tuple[float, ...]) -> "ScoreGrid":
        rows = list(map(self.row, points))
        return replace(
            self,
            points=points,
            scores=self.scores[rows],
            standings=self.standings[rows],
            recorded=self.recorded[rows],
            known=self.known[rows],
        )

    @cached_property
    def ranks(self) -> Floats:
        """The standings as whole numbers from 0, which are equal for equal scores."""
        return np.array([np.unique(row, return_inverse=True)[1] for row in self.standings], float)


def score_grid(curves: Sequence[TeamCurve], points: Sequence[float], pilot: Pilot) -> ScoreGrid:
    """Neither the teams' names nor their order affects it. It samples `MOST_TEAMS` at most."""
    sign, at = sign_of(pilot.direction), np.array(points, float)
    curves = sorted(
        curves, key=lambda c: (c.end, [(i.spent, sign * i.score) for i in c.improvements])
    )
    curves = [curves[i] for i in np.random.default_rng(0).permutation(len(curves))[:MOST_TEAMS]]
    ends = np.array([curve.end for curve in curves], float)
    short = np.unique(ends[ends < at[-1]])
    read = [_read(curve, sign, at, short) for curve in curves]
    scores, standings, at_ends = (np.array(each).T for each in zip(*read, strict=True))
    recorded = at[:, None] <= ends
    known, family = recorded.copy(), np.arange(len(curves))
    # The latest first, so that a curve is complete before another follows it.
    for end, there in zip(short[::-1], at_ends[::-1], strict=True):
        later = at > end
        for team, leader in _leaders(
            there, np.flatnonzero(ends == end), np.flatnonzero(ends > end)
        ):
            for values in (scores, standings):
                values[later, team] = np.maximum(values[later, team], values[later, leader])
            known[later, team], family[team] = known[later, leader], family[leader]
    size, failure = curves[0].team_size, sign * pilot.failure_score
    return ScoreGrid(size, tuple(points), failure, scores, standings, recorded, known, family)


def _read(
    curve: TeamCurve, sign: float, points: Floats, ends: Floats
) -> tuple[Floats, Floats, Floats]:
    """The curve's scores and standings at `points`, and its standings at `ends`."""
    began, spent, score = np.array([(-np.inf, -np.inf, -sign * np.inf), *curve.improvements]).T
    score *= sign
    order = np.argsort(began, kind="stable")  # a teammate's long turn may have begun earlier
    began, seen = began[order], np.maximum.accumulate(score[order])
    return (
        score[np.searchsorted(spent, points, "right") - 1],
        seen[np.searchsorted(began, points) - 1],
        seen[np.searchsorted(began, ends) - 1],
    )


def _leaders(standings: Floats, ended: Indices, going_on: Indices) -> list[tuple[int, int]]:
    """Pairs each team that ended with the nearest that went on from no higher, if there is one.

    One from higher up would lend a survivor's future to a team that was stopped for being behind.
    """
    going_on = going_on[np.argsort(standings[going_on], kind="stable")]
    levels = standings[going_on]
    uses: Counter[int] = Counter()
    pairs = []
    for team in ended:
        if stop := int(np.searchsorted(levels, standings[team], "right")):
            first = int(np.searchsorted(levels, levels[stop - 1]))
            pairs.append((team, going_on[first + (uses[first] or team) % (stop - first)]))
            uses[first] = (uses[first] or team) + 1  # equal teams take turns
    return pairs
