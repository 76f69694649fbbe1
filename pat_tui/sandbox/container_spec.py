"""What one container is made of, and saying so in the words of Podman's API."""

import json
import math
import os
import platform
import re
import resource
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pat_tui.domain import limits
from pat_tui.domain.shell import Resources
from pat_tui.domain.task import OWN_PYTHON
from pat_tui.sandbox.image import SUPERVISOR, Mount

# Started by root, containers run as this host user. No account or subordinate range reaches it.
NOBODY = 1_900_000_000

_THREAD_COUNTS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")


@dataclass(frozen=True)
class Root:
    """What a task's containers start from: an unpacked image, or with no `folder` the host one.

    Writes to a `writable` one end with the container.
    """

    folder: Path | None
    mounts: Sequence[Mount]
    variables: Mapping[str, str]
    writable: bool = False


@dataclass(frozen=True)
class ContainerSpec:
    """One container's folders and limits. Commands start in `workdir`."""

    root: Root
    mounts: Sequence[Mount]
    workdir: str
    resources: Resources


def specification(
    box: ContainerSpec, host_image: str, cgroups: Collection[str]
) -> dict[str, object]:
    """Written out here, because podman-py has no keyword for a root folder with an overlay."""
    most, root = box.resources, box.root
    # A user namespace of its own also gives a rootless container its own count of processes.
    mapping = [{"container_id": 0, "host_id": NOBODY if os.geteuid() == 0 else 0, "size": 1}]
    supervised = {
        "memory": most.memory,
        "disk": most.disk,
        "processes": most.processes,
        "output": limits.COMMAND_OUTPUT,
        "memory_cgroup": "memory" in cgroups,
        "count_processes": counts_processes(),
        "cores": most.cores,
    }
    source = {"rootfs": str(root.folder), "rootfs_overlay": True}
    mounts = [*root.mounts, *box.mounts]
    return {
        **(source if root.folder else {"image": host_image}),
        "command": [OWN_PYTHON, SUPERVISOR, json.dumps(supervised)],
        "hostname": "sandbox",
        "work_dir": box.workdir,
        "env": _variables(most) | dict(root.variables),
        "mounts": [*(_mount(mount, most) for mount in mounts), _scratch(most)],
        "devices": [{"path": device} for device in most.devices],
        "shm_size": most.memory // 2,
        "stdin": True,
        "remove": True,
        "log_configuration": {"driver": "none"},
        "netns": {"nsmode": "none"},
        "httpproxy": False,
        "cap_drop": ["all"],
        "no_new_privileges": True,
        "read_only_filesystem": not root.writable,
        "userns": {"nsmode": "private"},
        "idmappings": {"UIDMap": mapping, "GIDMap": mapping},
        # Podman's defaults for root are above the hard limits of some hosts, and then fail.
        "r_limits": [
            _rlimit("nofile", resource.RLIMIT_NOFILE, 16_384),
            _rlimit("nproc", resource.RLIMIT_NPROC, 32_768),  # Podman lowers its own to pid_max
        ],
        "resource_limits": _cgroup_limits(most, cgroups),
    }


def counts_processes() -> bool:
    """Before Linux 5.14, RLIMIT_NPROC counts all of a user's containers together."""
    return [int(part) for part in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]


def _cgroup_limits(most: Resources, cgroups: Collection[str]) -> dict[str, object]:
    cpu: dict[str, object] = {}
    if "cpu" in cgroups:
        cpu |= {"period": 100_000, "quota": int(most.cpus * 100_000)}
    if "cpuset" in cgroups and most.cores:
        cpu["cpus"] = ",".join(map(str, most.cores))
    others = {
        "memory": {"limit": most.memory, "swap": most.memory},
        "pids": {"limit": most.processes + 16},  # room for the supervisor to act
    }
    return {**({"cpu": cpu} if cpu else {}), **{k: v for k, v in others.items() if k in cgroups}}


def _variables(most: Resources) -> dict[str, str]:
    return {
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # so that a command that times out shows how far it got
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "TAR_OPTIONS": "--no-same-owner",  # tar takes user 0 for root, but only one user exists
        **{f"{library}_NUM_THREADS": str(math.ceil(most.cpus)) for library in _THREAD_COUNTS},
    }


def _mount(mount: Mount, most: Resources) -> dict[str, object]:
    if mount.source:
        options = [] if mount.writable else ["ro"]
    else:
        copy = ["tmpcopyup", f"size={most.memory // 2}"]
        options = copy if mount.writable else ["notmpcopyup", "ro"]
    kind = "bind" if mount.source else "tmpfs"
    source = str(mount.source or kind)
    return {"type": kind, "source": source, "destination": mount.target, "options": options}


def _scratch(most: Resources) -> dict[str, object]:
    options = [f"size={most.memory // 2}", "mode=1777"]
    return {"type": "tmpfs", "source": "tmpfs", "destination": "/tmp", "options": options}


def _rlimit(name: str, kind: int, wanted: int) -> dict[str, object]:
    hard = resource.getrlimit(kind)[1]
    value = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    return {"type": name, "soft": value, "hard": value}
