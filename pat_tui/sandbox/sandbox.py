"""Containers for one task: its packages and data, and nothing else of the host's."""

import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.shell import Resources
from pat_tui.domain.task import Task
from pat_tui.sandbox.container_spec import ContainerSpec
from pat_tui.sandbox.environment import prepare
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.podman import Podman, hand_over
from pat_tui.sandbox.shell import ContainerShell, Patience

_VERIFIER = "/verifier"


class Sandbox:
    """`workspace` holds the files that an agent starts with."""

    def __init__(self, podman: Podman, task: Task, run: Path) -> None:
        """`run` is the folder of everything that agents write, which none of them may see."""
        self._podman = podman
        self._environment = prepare(task, run)
        self.workspace = self._environment.workspace

    def shell(
        self,
        folder: Path,
        resources: Resources,
        *,
        mounts: Sequence[Mount] = (),
        patience: Patience | None = None,
    ) -> ContainerShell:
        """A fresh container whose workspace is `folder`, and that sees the `mounts` too."""
        places = self._environment.places
        every = [*mounts, *(Mount(folder, place, writable=True) for place in places)]
        box = ContainerSpec(self._environment.agent, every, places[0], resources)
        return ContainerShell(self._podman, box, patience)

    async def trouble(self, folder: Path) -> PatError | None:
        """Why no container starts, if one with this harmless `folder` does not."""
        try:
            async with self.shell(folder, Resources()):
                return None
        except PatError as error:
            return error

    def verifier(
        self, folder: Path, resources: Resources, mounts: Sequence[Mount]
    ) -> ContainerShell:
        every = [*mounts, Mount(folder, _VERIFIER, writable=True)]
        box = ContainerSpec(self._environment.verifier, every, _VERIFIER, resources)
        return ContainerShell(self._podman, box)


def stage(source: Path | None, target: Path, *, follow_links: bool = False) -> Path:
    """Copies a folder for a container to own. With no `source`, makes an empty one."""
    try:
        if source is None:
            target.mkdir(parents=True)
        else:
            ignored = shutil.ignore_patterns("__pycache__")
            shutil.copytree(source, target, symlinks=not follow_links, ignore=ignored)
    except shutil.Error as error:
        name, _, reason = error.args[0][0]
        raise BadInput(f"cannot copy {name}: {reason}", "Make it a readable file.") from error
    for path in (target, *target.rglob("*")):  # the source may be a read-only installation
        if not path.is_symlink():
            path.chmod(path.stat().st_mode | stat.S_IWUSR)
    hand_over(target)
    return target
