"""What the sweep's screen shows, kept current without reading what cannot have changed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pat_tui.analysis import Glance, Group, glance
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import ExperimentStatus, RunStatus
from pat_tui.domain.machine import MachineSample
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.queries.activity import PROBLEMS, Bookmark, Event
from pat_tui.store.reader import Reader
from pat_tui.ui.run.poller import KEPT_EVENTS, KEPT_SAMPLES

_FEW = 5  # more readings than come between two refreshes


@dataclass(frozen=True)
class CellRow:
    run: RunFolder
    spec: RunSpec
    status: RunStatus
    group: Group | None = None


@dataclass(frozen=True)
class SweepSnapshot:
    """`problems` are newest first, each with its cell's name before its team's."""

    status: ExperimentStatus
    cells: Sequence[CellRow]
    glance: Glance
    machine: Sequence[MachineSample]
    problems: Sequence[Event]


class SweepFollower:
    """Blocking, and for one caller at a time."""

    def __init__(self, sweep: ExperimentFolder) -> None:
        self._sweep = sweep
        self._cells: dict[RunFolder, CellRow] = {}
        self._written: dict[RunFolder, int] = {}
        self._bookmarks: dict[RunFolder, Bookmark] = {}
        self._problems: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._machine: dict[float, MachineSample] = {}
        self._glance: tuple[object, Glance] | None = None

    def read(self) -> SweepSnapshot:
        plan = self._sweep.plan()
        runs = [run for run in map(self._sweep.run, plan.cells) if run.database.is_file()]
        problems = [event for run in runs for event in self._read_cell(run)]
        self._problems.extendleft(sorted(problems, key=lambda event: event.at))
        self._machine = dict(sorted(self._machine.items())[-KEPT_SAMPLES:])
        cells = [self._cells[run] for run in runs]
        results = [(c.status.teams_finished, c.status.interventions) for c in cells]
        if self._glance is None or self._glance[0] != results:
            self._glance = results, glance(self._sweep.path)
        figures = self._glance[1]
        groups = {sample.source: g for g in figures.groups for sample in g.cohort.samples}
        return SweepSnapshot(
            self._sweep.combine(plan, [cell.status for cell in cells]),
            [replace(cell, group=groups.get(cell.run.path.name)) for cell in cells],
            figures,
            tuple(self._machine.values()),
            tuple(self._problems),
        )

    def _read_cell(self, run: RunFolder) -> list[Event]:
        """Returns its new problems."""
        known, written = self._cells.get(run), run.database.stat().st_mtime_ns
        if known and not (known.status.live or run.has_engine() or written != self._written[run]):
            return []
        with Reader(run) as reader:
            self._cells[run], self._written[run] = (
                CellRow(run, reader.spec, reader.status()),
                written,
            )
            events, self._bookmarks[run] = reader.activity(self._bookmarks.get(run, Bookmark()))
            # Each cell stores the readings of the times when it was at work.
            readings = reader.machine(_FEW if known else KEPT_SAMPLES)
        self._machine |= {reading.at: reading for reading in readings}
        return [
            replace(event, team=run.path.name, agent=f"{event.team} {event.agent}".strip())
            for event in events
            if event.kind in PROBLEMS
        ]
