"""Preparing a task: installing or building what its containers need, and laying them out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import RUNTIME_FOLDER, Foreign, Task
from pat_tui.sandbox import conda, image
from pat_tui.sandbox.container import ContainerSpec
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.runtime_files import ensure_runtime_files
from pat_tui.sandbox.task_image import UnpackedImage, ensure_image

_WORKSPACE = "/workspace"
_HOME = "/root"
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_RESERVED = ("/", "/tmp", "/opt", "/usr", "/etc", "/bin", "/lib", "/verifier", "/submission")


@dataclass(frozen=True)
class Environment:
    """A prepared task. `Sandbox` adds each container's own folders and limits to the two specs."""

    agent: ContainerSpec
    verifier: ContainerSpec
    secrets: Sequence[Path]  # host folders that no container may see
    workspace: Path | None  # the files that an agent starts with
    mount_points: Sequence[str] = (_WORKSPACE,)  # of an agent's folder; commands run in the first


def prepare(task: Task) -> Environment:
    """Slow the first time, when it installs packages or builds images."""
    data = [Mount(task.data, "/data")] if task.data else []
    secrets = (task.folder, task.verifier)
    if task.image is None:
        spec = _on_host_image(task, data)
        return Environment(spec, spec, secrets, task.workspace)
    unpacked = ensure_image(task.image)
    spec = _on_own_image(unpacked, data)
    if task.foreign is None:
        return Environment(spec, spec, secrets, task.workspace)
    workdir = _workdir(task.foreign, unpacked)
    agent = replace(
        spec,
        mounts=[mount for mount in spec.mounts if mount.target != workdir],
        variables={**spec.variables, **task.foreign.variables},
    )
    if task.verifier_image:
        spec = _on_own_image(ensure_image(task.verifier_image), [])
    verifier = ContainerSpec(
        spec.root,
        [Mount(ensure_runtime_files(), RUNTIME_FOLDER)],
        {**spec.variables, "PAT_WORKDIR": workdir},
        writable=True,  # other projects' verifiers write where they like
    )
    in_use = unpacked.find(_WORKSPACE) or PurePosixPath(workdir).is_relative_to(_WORKSPACE)
    mount_points = [workdir] if in_use else [workdir, _WORKSPACE]
    return Environment(agent, verifier, secrets, unpacked.find(workdir), mount_points)


def _on_host_image(task: Task, data: Sequence[Mount]) -> ContainerSpec:
    table = task.settings.environment
    mounts = [*image.host_mounts(), Mount(image.ensure_packages(table.pip), image.PACKAGES), *data]
    path = [
        f"{RUNTIME_FOLDER}/bin",
        f"{image.PACKAGES}/bin",
        "/usr/bin",
        "/usr/sbin",
        "/usr/local/bin",
    ]
    if table.conda:
        mounts.append(Mount(conda.ensure_conda(table.conda), conda.PREFIX))
        path.insert(2, f"{conda.PREFIX}/bin")
    variables = {"PATH": ":".join(path), "PYTHONPATH": f"{image.PACKAGES}:{image.LIBRARY}"}
    variables |= task.foreign.variables if task.foreign else {}
    return ContainerSpec(None, mounts, variables)


def _on_own_image(unpacked: UnpackedImage, data: Sequence[Mount]) -> ContainerSpec:
    variables = {"PATH": _SYSTEM_PATH, "HOME": _HOME, **unpacked.variables}
    variables["PYTHONPATH"] = ":".join(filter(None, (variables.get("PYTHONPATH"), image.LIBRARY)))
    mounts = [Mount(ensure_runtime_files(), RUNTIME_FOLDER), *data]
    if unpacked.has_small_home():
        mounts.append(Mount(None, _HOME, writable=True))
    else:  # it holds a toolchain, too large for each container to have a copy
        variables.setdefault("XDG_CACHE_HOME", "/tmp/.cache")
    return ContainerSpec(unpacked.folder, mounts, variables)


def _workdir(foreign: Foreign, unpacked: UnpackedImage) -> str:
    """The folder that agents work in, for a task in another project's format."""
    workdir = str(PurePosixPath("/", foreign.workdir or unpacked.workdir))
    cannot = f"pat cannot honour this {foreign.format} task's"
    if unpacked.user.partition(":")[0] not in ("", "0", "root"):
        raise BadInput(
            f"{cannot} USER {unpacked.user}",
            "Its containers have one user, who could read what the image keeps from that one.",
        )
    if workdir in _RESERVED or ".." in PurePosixPath(workdir).parts:
        raise BadInput(
            f"{cannot} working folder {workdir}",
            "Agents write and submit only that folder. Give it one of its own, such as /app.",
        )
    for path in foreign.outputs:
        if not PurePosixPath(path).is_relative_to(workdir):
            raise BadInput(f"{cannot} artifact {path}", f"Agents write and submit only {workdir}.")
    return workdir
