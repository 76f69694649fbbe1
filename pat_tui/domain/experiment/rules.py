"""The rules by which a run stops and forks its own teams. All of them are pure functions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.units import format_score, plural

_PERCENT = r"(\d{1,3}(?:\.\d{0,9})?|\.\d{1,9}) *%"
_ROUNDING = 1e-9  # 7 turns are 7% of 100, although 7 / 100 < 0.07 can hold in floating point


def percent(share: float) -> str:
    return f"{share * 100:.9f}".rstrip("0").rstrip(".") + "%"


@dataclass(frozen=True)
class Round:
    """At this `share` of their budget, only the best `teams` go on."""

    teams: int
    share: float

    def __str__(self) -> str:
        return f"{self.teams}@{percent(self.share)}"


@dataclass(frozen=True)
class Rules:
    """A run's --keep, --refill, --target and --plateau. It is false if there is none."""

    keep: tuple[Round, ...] = ()
    refill: bool = False
    target: float | None = None
    plateau: float | None = None

    def __bool__(self) -> bool:
        return self != Rules()

    def __str__(self) -> str:
        options = [
            self.keep and f"--keep {','.join(map(str, self.keep))}",
            self.refill and "--refill",
            self.target is not None and f"--target {format_score(self.target)}",
            self.plateau and f"--plateau {percent(self.plateau)}",
        ]
        return " ".join(option for option in options if option)

    def round_reached(self, passed: int, used: float) -> Round | None:
        """The round at which an agent waits, if its team has `passed` so many before it."""
        return next((r for r in self.keep[passed : passed + 1] if has_reached(used, r.share)), None)

    def share_spent(self, teams: int) -> float:
        """About how much of the budget of so many teams is spent, at most."""
        if self.refill or not teams:
            return 1.0
        counts = [teams, *(round_.teams for round_ in self.keep)]
        stages = pairwise([0.0, *(round_.share for round_ in self.keep), 1.0])
        return (
            sum(n * (end - start) for n, (start, end) in zip(counts, stages, strict=True)) / teams
        )

    def check(self, teams: int) -> None:
        """Raises BadInput if the rules cannot apply to a run that begins with so many teams."""
        if self.refill and not (self.keep or self.plateau):
            raise BadInput(
                "--refill replaces the teams that --keep or --plateau stops, and there is neither",
                "Add --keep, such as --keep 2@25%, or leave out --refill.",
            )
        for round_ in self.keep:
            if round_.teams >= teams:
                raise BadInput(
                    f"--keep {round_} would stop no team, as only {plural(teams, 'team')} can "
                    "reach that round",
                    "Keep fewer, or start more with --agents.",
                )
            teams = teams if self.refill else round_.teams


def has_reached(used: float, share: float) -> bool:
    return used >= share - _ROUNDING


def parse_share(text: str) -> float:
    match = re.fullmatch(_PERCENT, text.strip())
    if not match or not 0 < float(match[1]) < 100:
        raise ValueError(f"{text!r} is not a share of the budget under 100%, such as 20%")
    return float(match[1]) / 100


def parse_keep(text: str) -> tuple[Round, ...]:
    """A plus may stand for a comma, since --vary has commas between its values."""
    rounds = []
    for part in filter(str.strip, re.split("[,;+]", text)):
        if not (match := re.fullmatch(rf" *(\d{{1,6}}) *@ *({_PERCENT}) *", part)):
            raise ValueError(f"{part.strip()!r} is not TEAMS@SHARE, as in 6@10%,2@25%")
        rounds.append(Round(int(match[1]), parse_share(match[2])))
    if not 0 < len(rounds) <= limits.ROUNDS or not all(each.teams for each in rounds):
        raise ValueError(f"give 1 to {limits.ROUNDS} rounds that each keep a team, as in 6@10%")
    if any(later.share <= earlier.share for earlier, later in pairwise(rounds)):
        raise ValueError("each round must come later in the budget than the one before it")
    return tuple(rounds)


def settled(ranked: Sequence[str], to_come: int, places: int) -> tuple[list[str], list[str]]:
    """The teams that are kept, and those that are not, whatever the teams `to_come` will score.

    `ranked` has the teams that have reached the round, best first.
    """
    return list(ranked[: max(0, places - to_come)]), list(ranked[max(0, places) :])
