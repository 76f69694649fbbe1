"""Checks for faults that would spoil a run: in its folder, disk, containers or model file."""

import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.domain.units import MIB, format_size
from pat_tui.sandbox.sandbox import Sandbox
from pat_tui.serving.weights.model_files import change_in
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import DATABASE

# Free space. The run pauses while it can still store the turns under way, until there is enough.
_LOW, _ENOUGH = 256 * MIB, 512 * MIB
_LOW_SHARE = 1 / 20  # of a small disk


class FolderDeleted(PatError):
    """The run fails instead of pausing, since nobody could reach its engine any more."""


def model_trouble(spec: RunSpec) -> PatError | None:
    serving = spec.serving
    if isinstance(serving, LocalServing) and (cause := change_in(serving.weights, spec.model.hash)):
        return PatError(cause, "Put back the model's file as it was when the run began.")
    return None


class FolderHealth:
    """Checks one run's folder, which it holds open so as to find it after a move."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._handle = os.open(home, os.O_PATH | os.O_CLOEXEC)
        self._in_sweep = ExperimentFolder(home.parent).is_sweep
        self._low = False

    def close(self) -> None:
        os.close(self._handle)

    def trouble(self) -> PatError | None:
        try:
            return self._moved() or self._full()
        except FileNotFoundError:
            return FolderDeleted(
                f"{self._home} has been deleted", "If you have a copy, resume that."
            )
        except OSError as error:
            return PatError(
                f"cannot reach {self._home}: {error.strerror}",
                "Check its disk and its permissions.",
            )

    def _moved(self) -> PatError | None:
        # A folder outlives `rm -r` if something is written to it meanwhile. Its database does not.
        own = os.stat(DATABASE, dir_fd=self._handle)
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.samestat(own, (self._home / DATABASE).stat()):
                return None
        place, home = Path(os.readlink(f"/proc/self/fd/{self._handle}")), self._home
        if self._in_sweep and place.name == home.name and ExperimentFolder(place.parent).is_sweep:
            place, home = place.parent, home.parent
        return PatError(
            "the run's folder has been moved",
            f"Stop it with `pat ctl {shlex.quote(str(place))} stop` and resume it there; "
            f"or move it back to {home}.",
        )

    def _full(self) -> PatError | None:
        disk = shutil.disk_usage(f"/proc/self/fd/{self._handle}")
        scale = min(1.0, disk.total * _LOW_SHARE / _LOW)
        self._low = disk.free < scale * (_ENOUGH if self._low else _LOW)
        if not self._low:
            return None
        return PatError(
            f"the disk of {self._home} is nearly full",
            f"Make {format_size(int(scale * _ENOUGH))} free: see `pat clean`, and the run's "
            "workspaces.",
        )


@dataclass(frozen=True)
class MachineHealth:
    """Checks a run's folder, and that a container can start with the harmless folder `empty`."""

    folder: FolderHealth
    sandbox: Sandbox
    empty: Path

    async def folder_trouble(self) -> PatError | None:
        return self.folder.trouble()

    async def trouble(self) -> PatError | None:
        return self.folder.trouble() or await self.sandbox.trouble(self.empty)
