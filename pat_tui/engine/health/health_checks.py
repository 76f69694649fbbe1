"""Looking for what would spoil a run from outside: its disk, its folder and its model's file."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.domain.units import MIB, format_size
from pat_tui.serving.weights.model_files import change_in
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.store.folder import DATABASE, RunFolder

# Below the first the run pauses, while there is room to store the turns under way.
_LOW, _ENOUGH = 256 * MIB, 512 * MIB
_LOW_SHARE = 1 / 20  # of a small disk


class Gone(PatError):
    """Nobody could reach the engine any more, so waiting would be in vain."""


@contextmanager
def open_health(run: RunFolder) -> Iterator["HealthChecks"]:
    handle = os.open(run.path, os.O_PATH | os.O_CLOEXEC)
    try:
        yield HealthChecks(run.path, handle)
    finally:
        os.close(handle)


def model_trouble(spec: RunSpec) -> PatError | None:
    serving = spec.serving
    if isinstance(serving, LocalServing) and (cause := change_in(serving.weights, spec.model.hash)):
        return PatError(cause, "Put back the model's file as it was when the run began.")
    return None


class HealthChecks:
    """Keeps one run's folder in sight, wherever it goes."""

    def __init__(self, home: Path, handle: int) -> None:
        self._home = home
        self._handle = handle
        self._in_sweep = ExperimentFolder(home.parent).is_sweep
        self._low = False

    def trouble(self) -> PatError | None:
        try:
            return self._moved() or self._full()
        except FileNotFoundError:
            return Gone(f"{self._home} has been deleted", "If you have a copy, resume that.")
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
