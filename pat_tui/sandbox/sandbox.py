"""Containers for one task: its packages and data, and nothing else of the host's."""

import shutil
import stat
from collections.abc import Sequence
from pathlib import Path

from pat_tui.domain.errors import BadInput
from pat_tui.domain.shell import Resources
from pat_tui.domain.task import Task
from pat_tui.sandbox.image import Mount, ensure_packages, shared_mounts
from pat_tui.sandbox.podman import Box, Podman, hand_over
from pat_tui.sandbox.shell import ContainerShell

WORKSPACE = "/workspace"


class Sandbox:
    def __init__(self, podman: Podman, task: Task, run: Path) -> None:
        """`run` is the folder of everything that agents write, which none of them may see."""
        self._podman = podman
        packages = ensure_packages(task.settings.environment.pip)
        self._shared = shared_mounts(packages, task.data, (task.folder, task.verifier, run))

    def shell(
        self,
        folder: Path,
        resources: Resources,
        *,
        at: str = WORKSPACE,
        mounts: Sequence[Mount] = (),
    ) -> ContainerShell:
        """A fresh container that can write to `folder`, and sees the `mounts` too."""
        every = [*self._shared, *mounts, Mount(folder, at, writable=True)]
        return ContainerShell(self._podman, Box(every, at, resources))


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
