"""What every view needs to know of a run, kept current by reading only what is new."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from pat_tui.domain.experiment.status import RunStatus, TeamStatus
from pat_tui.domain.machine import MachineSample
from pat_tui.store.queries.activity import PROBLEMS, Bookmark, Event, EventKind
from pat_tui.store.queries.progress import Step
from pat_tui.store.reader import Reader
from pat_tui.ui.run.curves import Curve, Scale, scale_of

KEPT_EVENTS = 500
KEPT_SAMPLES = 120


@dataclass(frozen=True)
class Snapshot:
    """`events` and `problems` are the latest, newest first. `tally` counts all events by kind."""

    status: RunStatus
    curves: Mapping[str, Curve]
    steps: Mapping[str, Step]
    generating: Set[str]
    machine: Sequence[MachineSample]
    events: Sequence[Event]
    problems: Sequence[Event]
    tally: Counter[EventKind]

    @cached_property
    def teams(self) -> dict[str, TeamStatus]:
        return {team.id: team for team in self.status.teams}

    @cached_property
    def team_of(self) -> dict[str, str]:
        return {agent.id: team.id for team in self.status.teams for agent in team.agents}

    @cached_property
    def scale(self) -> Scale:
        return scale_of(self.curves.values(), self.status.direction)


class Follower:
    """Blocking, and for one caller at a time. What it keeps does not grow with the run's length,
    but for a point for each new best score."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self._bookmark = Bookmark()
        self._last_score = 0
        self._curves: dict[str, Curve] = {}
        self._machine: deque[MachineSample] = deque(maxlen=KEPT_SAMPLES)
        self._events: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._problems: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._tally: Counter[EventKind] = Counter()
        # With no events: a long run has many, and the first screen need not wait for them.
        self.latest = self._snapshot()

    def catch_up(self) -> None:
        events, self._bookmark = self.reader.activity(self._bookmark)
        self._events.extendleft(events)
        self._problems.extendleft(event for event in events if event.kind in PROBLEMS)
        self._tally.update(event.kind for event in events)
        self.latest = self._snapshot()

    def _snapshot(self) -> Snapshot:
        reader, last_reading = self.reader, self._machine[-1].at if self._machine else 0.0
        self._machine += reader.machine(KEPT_SAMPLES, last_reading)
        return Snapshot(
            status=reader.status(),
            curves=self._read_curves(),
            steps=reader.steps(),
            generating=reader.generating(),
            machine=tuple(self._machine),
            events=tuple(self._events),
            problems=tuple(self._problems),
            tally=self._tally.copy(),
        )

    def _read_curves(self) -> dict[str, Curve]:
        curves, direction = self._curves, self.reader.spec.direction
        for new in self.reader.scores(self._last_score):
            curves[new.team] = curves.get(new.team, Curve()).scoring(
                new.tokens, new.score, direction
            )
            self._last_score = new.id
        return {
            team: replace(curves.get(team, Curve()), tokens=tokens)
            for team, tokens in self.reader.team_tokens().items()
        }
