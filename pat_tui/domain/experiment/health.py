"""Whether a run's turns do any work, and what to tell the user when they do not."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from pat_tui.domain.errors import PatError

# A turn that ran a call `worked`, was a `repeat`, or was `recovered` from the reply's text.
# In one that ran none, the reply was `cut_off`, `empty`, only `text`, a call that was `unreadable`,
# or calls that were all `refused`.
TurnOutcome = Literal[
    "worked", "repeat", "recovered", "cut_off", "empty", "text", "unreadable", "refused"
]

CHECK_PARSER = "Check the server's tool-call parser and chat template: see docs/servers.md."
_CAUSES: dict[TurnOutcome, tuple[str, str]] = {
    "cut_off": (
        "replies are cut off at their token cap",
        "Lower --reasoning-tokens or --reasoning-effort, or raise --context.",
    ),
    "empty": (
        "replies are empty",
        "Check the server's chat template, and its reasoning and tool-call parsers.",
    ),
    "text": (
        "the model answers in text",
        f"Read a transcript, to see whether it has given up. {CHECK_PARSER}",
    ),
    "unreadable": ("calls arrive as text that pat cannot read", CHECK_PARSER),
    "refused": (
        "the model's calls are malformed",
        f"Read a transcript, to see what is wrong with them. {CHECK_PARSER}",
    ),
}
# For windows of the latest turns, how many must have run no call for the run to pause.
_PAUSE_AT = {30: 27, 100: 51}
_AGENT_WINDOW = 10
_WARN_ABOVE = 0.25  # a share of all turns
_FEWEST_TO_WARN = 5


@dataclass(frozen=True, slots=True)
class TurnHealth:
    """Counts of turns. No turn is in more than one of the last three."""

    turns: int = 0
    ran_nothing: int = 0
    cut_off: int = 0
    repeats: int = 0

    @classmethod
    def of(cls, turns: int, outcomes: Mapping[TurnOutcome, int]) -> "TurnHealth":
        idle = sum(outcomes.get(outcome, 0) for outcome in _CAUSES if outcome != "cut_off")
        return cls(turns, idle, outcomes.get("cut_off", 0), outcomes.get("repeat", 0))

    def __add__(self, other: "TurnHealth") -> "TurnHealth":
        return TurnHealth(
            self.turns + other.turns,
            self.ran_nothing + other.ran_nothing,
            self.cut_off + other.cut_off,
            self.repeats + other.repeats,
        )

    @property
    def shares(self) -> dict[str, float]:
        counts = {
            "ran nothing": self.ran_nothing,
            "cut off": self.cut_off,
            "repeats": self.repeats,
        }
        return {name: count / max(1, self.turns) for name, count in counts.items()}

    @property
    def poor(self) -> bool:
        wasted = self.ran_nothing + self.cut_off + self.repeats
        return wasted >= _FEWEST_TO_WARN and wasted > _WARN_ABOVE * self.turns

    def __str__(self) -> str:
        return ", ".join(f"{share:.0%} {name}" for name, share in self.shares.items())


class RecentTurns:
    """The outcomes of a run's latest turns."""

    def __init__(self) -> None:
        self._all: deque[TurnOutcome] = deque(maxlen=max(_PAUSE_AT))
        self._by_agent: dict[str, deque[TurnOutcome]] = defaultdict(
            lambda: deque(maxlen=_AGENT_WINDOW)
        )

    def add(self, agent: str, outcome: TurnOutcome) -> None:
        self._all.appendleft(outcome)
        self._by_agent[agent].append(outcome)

    @property
    def repetitive(self) -> bool:
        window = min(_PAUSE_AT)
        return 2 * list(islice(self._all, window)).count("repeat") > window

    def trouble(self) -> PatError | None:
        """Why the run should pause, if most turns run no call.

        Most agents must be affected too, since a few that give short replies take many turns.
        """
        for window, least in _PAUSE_AT.items():
            idle = _idle(islice(self._all, window))
            if len(self._all) >= window and len(idle) >= least and self._most_agents_are_idle():
                cause, fix = _CAUSES[Counter(idle).most_common(1)[0][0]]
                return PatError(f"{len(idle)} of the last {window} turns ran no call: {cause}", fix)
        return None

    def _most_agents_are_idle(self) -> bool:
        agents = self._by_agent.values()
        return 2 * sum(2 * len(_idle(turns)) > len(turns) for turns in agents) > len(agents)


def _idle(outcomes: Iterable[TurnOutcome]) -> list[TurnOutcome]:
    return [outcome for outcome in outcomes if outcome in _CAUSES]
