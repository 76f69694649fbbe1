"""Loading a pilot from the runs, sweeps or CSV files that the user named."""

from collections.abc import Sequence
from pathlib import Path

from pat_tui.analysis.data.inputs import load
from pat_tui.analysis.data.team_curves import BudgetUnit
from pat_tui.analysis.planning.from_csv import pilot_of_files
from pat_tui.analysis.planning.from_runs import pilot_of_runs
from pat_tui.analysis.planning.pilot import Pilot
from pat_tui.domain.errors import BadInput
from pat_tui.domain.verdict import Direction


def load_pilot(
    paths: Sequence[Path],
    *,
    minimize: bool = False,
    unit: BudgetUnit | None = None,
    failure_score: float | None = None,
) -> Pilot:
    inputs = load(paths)
    if inputs.files and inputs.runs:
        raise BadInput(
            "a CSV file does not say its settings, so its teams are not pooled with a run's",
            "Plan from the runs or from the files.",
        )
    if inputs.files:
        files = inputs.files
        return pilot_of_files(files, minimize=minimize, unit=unit, failure_score=failure_score)
    if not inputs.runs:
        raise BadInput("no team of this sweep has begun", "Plan when some teams have finished.")
    pilot = pilot_of_runs(inputs.runs, unit)
    if failure_score is not None or (minimize and pilot.direction is Direction.MAXIMIZE):
        raise BadInput(
            "a run takes its direction and its failure score from its task",
            "Leave out --minimize and --failure-score, which are for CSV files.",
        )
    return pilot
