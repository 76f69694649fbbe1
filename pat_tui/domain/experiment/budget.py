"""What an agent may spend, and what it has spent."""

from dataclasses import dataclass

from pat_tui.domain.units import format_duration, plural

DEFAULT_TOKENS = 100_000


@dataclass(frozen=True)
class Spent:
    tokens: int = 0
    turns: int = 0
    seconds: float = 0.0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.tokens + other.tokens, self.turns + other.turns, self.seconds + other.seconds
        )

    def __sub__(self, other: "Spent") -> "Spent":
        return self + Spent(-other.tokens, -other.turns, -other.seconds)


@dataclass(frozen=True)
class Budget:
    """Limits on generated tokens, turns and working seconds. None means no limit."""

    tokens: int | None = None
    turns: int | None = None
    seconds: float | None = None

    def __add__(self, other: "Budget") -> "Budget":
        return Budget(
            None if self.tokens is None else self.tokens + (other.tokens or 0),
            None if self.turns is None else self.turns + (other.turns or 0),
            None if self.seconds is None else self.seconds + (other.seconds or 0),
        )

    def __neg__(self) -> "Budget":
        return Budget(
            self.tokens and -self.tokens, self.turns and -self.turns, self.seconds and -self.seconds
        )

    def __sub__(self, other: "Budget") -> "Budget":
        return self + -other

    @property
    def nothing(self) -> "Budget":
        """A budget of zero in each unit that this one limits."""
        return self - self

    def plus(self, spent: Spent) -> "Budget":
        """A budget that leaves as much as this one once `spent` is spent."""
        return self + Budget(spent.tokens, spent.turns, spent.seconds)

    def less(self, spent: Spent) -> "Budget":
        """What remains after `spent`, never below zero."""
        return Budget(
            None if self.tokens is None else max(0, self.tokens - spent.tokens),
            None if self.turns is None else max(0, self.turns - spent.turns),
            None if self.seconds is None else max(0.0, self.seconds - spent.seconds),
        )

    @property
    def empty(self) -> bool:
        """Whether any unit has run out, which ends the agent."""
        return 0 in (self.tokens, self.turns, self.seconds)

    def share_used(self, spent: Spent) -> float:
        """The share that is spent, from 0 to 1, of the unit that is closest to running out."""
        pairs = (
            (spent.tokens, self.tokens),
            (spent.turns, self.turns),
            (spent.seconds, self.seconds),
        )
        return min(1.0, max((used / limit for used, limit in pairs if limit), default=0.0))

    def __str__(self) -> str:
        parts = [
            self.tokens and plural(self.tokens, "generated token"),
            self.turns and plural(self.turns, "turn"),
            self.seconds and f"{format_duration(self.seconds)} of working time",
        ]
        return " or ".join(part for part in parts if part)
