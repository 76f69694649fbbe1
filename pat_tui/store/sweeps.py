"""A sweep's folder: its plan, and a run for each cell."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.sweep import FORMAT_VERSION, CellPlan, SweepPlan
from pat_tui.store.folder import PLAN, Folder, RunFolder, find_folder
from pat_tui.store.newer import refuse_newer_format, refuse_newer_settings


@dataclass(frozen=True)
class SweepFolder(Folder):
    def plan(self) -> SweepPlan:
        file = self.path / PLAN
        try:
            text = file.read_bytes()
            refuse_newer_format(self.path, "sweep", json.loads(text)["format"], FORMAT_VERSION)
            return SweepPlan.model_validate_json(text)
        except OSError as error:
            raise BadInput(
                f"cannot read {file}: {error.strerror}", "Check that the sweep is still there."
            ) from None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            if isinstance(error, ValidationError):
                refuse_newer_settings(self.path, "sweep", error)
            raise BadInput(
                f"cannot read {file}: it is not a sweep's plan",
                "Restore it from a copy. Each cell's folder can still be used as a run.",
            ) from None

    def write_plan(self, plan: SweepPlan) -> None:
        """The file changes whole or not at all."""
        draft = self.path / f"{PLAN}.new"
        with draft.open("w", encoding="utf-8") as file:
            file.write(plan.model_dump_json(indent=1))
            file.flush()
            os.fsync(file.fileno())
        draft.rename(self.path / PLAN)

    def run(self, cell: CellPlan) -> RunFolder:
        return RunFolder(self.path / cell.name)

    def runs(self) -> list[RunFolder]:
        """Those that exist, in the plan's order."""
        cells = self.plan().cells if is_sweep(self.path) else ()
        return [run for run in map(self.run, cells) if run.database.is_file()]


def is_sweep(path: Path) -> bool:
    return (path / PLAN).is_file()


def run_or_sweep(path: Path) -> RunFolder | SweepFolder:
    return SweepFolder(path) if is_sweep(path) else RunFolder(path)


def find(path: Path | None) -> RunFolder | SweepFolder:
    """What `path` names, or with None what was started last."""
    return run_or_sweep(find_folder(path))
