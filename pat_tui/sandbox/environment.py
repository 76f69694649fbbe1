"""Installing or building what a task's containers need, once, and saying how they are laid out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import KIT, Foreign, Task
from pat_tui.sandbox import conda, image
from pat_tui.sandbox.container_spec import Root
from pat_tui.sandbox.image import Mount
from pat_tui.sandbox.runtime_files import ensure_kit
from pat_tui.sandbox.task_image import Unpacked, ensure_image

WORKSPACE = "/workspace"

_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_HOME = "/root"
_TAKEN = ("/", "/tmp", "/opt", "/usr", "/etc", "/bin", "/lib", "/verifier", "/submission")


@dataclass(frozen=True)
class Environment:
    """An agent's folder starts as a copy of `workspace`, and is at each of the `places`."""

    agent: Root
    verifier: Root
    workspace: Path | None
    places: Sequence[str] = (WORKSPACE,)


def prepare(task: Task, *secrets: Path) -> Environment:
    """Slow the first time. No container sees the `secrets`, wherever they lie."""
    data = [Mount(task.data, image.DATA)] if task.data else []
    secrets += (task.folder, task.verifier)
    if task.image is None:
        root = _host_root(task, data, secrets)
        return Environment(root, root, task.workspace)
    unpacked = ensure_image(task.image)
    agent = _own_root(unpacked, image.covered(data, secrets))
    if task.foreign is None:
        return Environment(agent, agent, task.workspace)
    workdir = _workdir(task.foreign, unpacked)
    judges = _own_root(ensure_image(task.verifier_image), []) if task.verifier_image else agent
    variables = {**judges.variables, "PAT_WORKDIR": workdir}
    return Environment(
        replace(
            agent,
            mounts=[mount for mount in agent.mounts if mount.target != workdir],
            variables={**agent.variables, **task.foreign.variables},
        ),
        # Their verifiers write where they like.
        Root(judges.folder, [Mount(ensure_kit(), KIT)], variables, writable=True),
        unpacked.find(workdir),
        [workdir]
        if unpacked.find(WORKSPACE) or _within(workdir, WORKSPACE)
        else [workdir, WORKSPACE],
    )


def _host_root(task: Task, data: Sequence[Mount], secrets: Sequence[Path]) -> Root:
    table = task.settings.environment
    mounts = [*image.borrowed(), Mount(image.ensure_packages(table.pip), image.PACKAGES), *data]
    path = [f"{KIT}/bin", f"{image.PACKAGES}/bin", "/usr/bin", "/usr/sbin", "/usr/local/bin"]
    if table.conda:
        mounts.append(Mount(conda.ensure_conda(table.conda), conda.PREFIX))
        path.insert(2, f"{conda.PREFIX}/bin")
    variables = {"PATH": ":".join(path), "PYTHONPATH": f"{image.PACKAGES}:{image.LIBRARY}"}
    variables |= task.foreign.variables if task.foreign else {}
    return Root(None, image.covered(mounts, secrets), variables)


def _own_root(unpacked: Unpacked, data: Sequence[Mount]) -> Root:
    variables = {"PATH": _SYSTEM_PATH, "HOME": _HOME, **unpacked.variables}
    variables["PYTHONPATH"] = ":".join(filter(None, (variables.get("PYTHONPATH"), image.LIBRARY)))
    mounts = [Mount(ensure_kit(), KIT), *data]
    if unpacked.small_home:
        mounts.append(Mount(None, _HOME, writable=True))
    else:  # it holds a toolchain, too large for each container to have a copy
        variables.setdefault("XDG_CACHE_HOME", "/tmp/.cache")
    return Root(unpacked.folder, mounts, variables)


def _workdir(foreign: Foreign, unpacked: Unpacked) -> str:
    workdir = str(PurePosixPath("/", foreign.workdir or unpacked.workdir))
    if unpacked.user.partition(":")[0] not in ("", "0", "root"):
        raise BadInput(
            f"pat cannot honour this {foreign.format} task's USER {unpacked.user}",
            "Its containers have one user, who could read what the image keeps from that one.",
        )
    if workdir in _TAKEN or ".." in PurePosixPath(workdir).parts:
        raise BadInput(
            f"pat cannot honour this {foreign.format} task's working folder {workdir}",
            "Agents write and submit only that folder. Give it one of its own, such as /app.",
        )
    for output in foreign.outputs:
        if not _within(output, workdir):
            raise BadInput(
                f"pat cannot honour this {foreign.format} task's artifact {output}",
                f"Agents write and submit only {workdir}.",
            )
    return workdir


def _within(path: str, folder: str) -> bool:
    return PurePosixPath(path).is_relative_to(folder)
