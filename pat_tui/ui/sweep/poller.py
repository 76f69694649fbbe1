"""Reads snapshots of a sweep, skipping the cells that cannot have changed."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pat_tui.analysis import Glance, Group, glance
from pat_tui.domain.experiment.status import ExperimentStatus, RunStatus
from pat_tui.domain.machine import MachineSample
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import RunFolder
from pat_tui.store.queries.activity import PROBLEMS, Bookmark, Event
from pat_tui.store.reader import Reader
from pat_tui.ui.run.poller import KEPT_EVENTS, KEPT_SAMPLES

_NEW_SAMPLES = 5  # more than arrive between two polls


@dataclass(frozen=True)
class CellRow:
    run: RunFolder
    status: RunStatus
    group: Group | None = None


@dataclass(frozen=True)
class SweepSnapshot:
    """`problems` are newest first. Each has its cell as `team`, and team and agent as `agent`."""

    status: ExperimentStatus
    cells: Sequence[CellRow]
    results: Glance
    machine: Sequence[MachineSample]
    problems: Sequence[Event]


class SweepPoller:
    """Blocking, and for one caller at a time."""

    def __init__(self, sweep: ExperimentFolder) -> None:
        self._sweep = sweep
        self._cells: dict[RunFolder, CellRow] = {}
        self._modified: dict[RunFolder, int] = {}
        self._bookmarks: dict[RunFolder, Bookmark] = {}
        self._problems: deque[Event] = deque(maxlen=KEPT_EVENTS)
        self._machine: dict[float, MachineSample] = {}
        self._results: tuple[object, Glance] | None = None  # with the progress that they are for

    def poll(self) -> SweepSnapshot:
        plan = self._sweep.plan()
        runs = [run for run in map(self._sweep.run, plan.cells) if run.database.is_file()]
        problems = [event for run in runs for event in self._read_cell(run)]
        self._problems.extendleft(sorted(problems, key=lambda event: event.at))
        self._machine = dict(sorted(self._machine.items())[-KEPT_SAMPLES:])
        cells = [self._cells[run] for run in runs]
        progress = [(cell.status.teams_finished, cell.status.interventions) for cell in cells]
        if self._results is None or self._results[0] != progress:
            self._results = progress, glance(self._sweep.path)
        results = self._results[1]
        groups = {sample.source: g for g in results.groups for sample in g.cohort.samples}
        return SweepSnapshot(
            self._sweep.combine(plan, [cell.status for cell in cells]),
            [replace(cell, group=groups.get(cell.run.path.name)) for cell in cells],
            results,
            tuple(self._machine.values()),
            tuple(self._problems),
        )

    def _read_cell(self, run: RunFolder) -> list[Event]:
        """Updates the cell's row, and returns its new problems."""
        known, modified = self._cells.get(run), run.database.stat().st_mtime_ns
        if known and not (known.status.live or run.has_engine() or modified != self._modified[run]):
            return []
        with Reader(run) as reader:
            self._cells[run], self._modified[run] = CellRow(run, reader.status()), modified
            events, self._bookmarks[run] = reader.activity(self._bookmarks.get(run, Bookmark()))
            # A cell stores samples only while it is running, so all cells' are merged.
            samples = reader.machine(_NEW_SAMPLES if known else KEPT_SAMPLES)
        self._machine |= {sample.at: sample for sample in samples}
        return [
            replace(event, team=run.path.name, agent=f"{event.team} {event.agent}".strip())
            for event in events
            if event.kind in PROBLEMS
        ]
