"""The exact settings of a run or a sweep, and the order in which its teams begin."""

from collections.abc import Mapping, Sequence
from typing import Self, TypeVar

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.settings import Settings

FORMAT_VERSION = 1

Key = TypeVar("Key")


class CellPlan(Settings):
    """One cell's settings. Cells of one `stage` share model servers, and stages run in turn."""

    name: str
    stage: str
    spec: RunSpec


class Plan(Settings):
    """One or more cells, each of which is stored as a run. A sweep keeps it in sweep.json.

    It lists every cell, even one that has no team in this shard, and so no folder here.
    """

    format: int = FORMAT_VERSION
    shard: Shard
    cells: tuple[CellPlan, ...]

    @classmethod
    def of_run(cls, spec: RunSpec) -> Self:
        """A lone run is one cell with no name, which is stored in the experiment's own folder."""
        return cls(shard=Shard(), cells=(CellPlan(name="", stage="", spec=spec),))

    @property
    def is_sweep(self) -> bool:
        return [cell.name for cell in self.cells] != [""]

    @property
    def own_cells(self) -> list[CellPlan]:
        return [cell for cell in self.cells if cell.spec.members]


def interleave(cells: Mapping[Key, Sequence[str]]) -> list[tuple[Key, str]]:
    """Orders all cells' teams so that at any point the cells are equally far along."""
    places = {
        (cell, team): (index + 0.5) / len(teams)
        for cell, teams in cells.items()
        for index, team in enumerate(teams)
    }
    return sorted(places, key=lambda team: places[team])
