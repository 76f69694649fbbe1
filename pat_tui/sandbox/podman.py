"""A private Podman service, and the containers that it makes."""

import asyncio
import getpass
import hashlib
import json
import math
import os
import platform
import re
import resource
import shutil
import subprocess
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote
from uuid import uuid4

from podman import PodmanClient
from podman.errors import APIError, ImageNotFound, NotFound

from pat_tui.domain import limits
from pat_tui.domain.errors import PatError
from pat_tui.domain.shell import Resources
from pat_tui.host import hardware, packages
from pat_tui.host.folders import cache_folder, sole_maker
from pat_tui.host.tether import log_tail, tethered
from pat_tui.sandbox import image
from pat_tui.sandbox.channel import Channel, ChannelBroken
from pat_tui.sandbox.image import Mount

T = TypeVar("T")

# Started by root, containers run as this host user. No account or subordinate range reaches it.
NOBODY = 1_900_000_000
LABEL = "pat.engine"

_START_SECONDS = 120
_THREAD_COUNTS = ("OMP", "OPENBLAS", "MKL", "NUMEXPR", "RAYON")
_FIX = "Run `pat doctor`."


@dataclass(frozen=True)
class Box:
    """One container's folders and limits. Commands start in `workdir`."""

    mounts: Sequence[Mount]
    workdir: str
    resources: Resources


@asynccontextmanager
async def open_podman(sockets: Path, log: Path) -> AsyncIterator["Podman"]:
    """However pat ends, the service and every container that it made end too."""
    packages.require(containers=True)
    socket, owner = sockets / "podman.sock", uuid4().hex
    async with tethered(
        ["podman", "system", "service", "--time", "0", f"unix://{socket}"],
        log=log,
        environment={**os.environ, "CONTAINERS_CONF": str(configuration())},
        cleanup=_removal(owner),
        folder=cache_folder("podman"),  # conmon leaves a file named "oom" wherever it runs
    ) as service:
        await _wait_for(service, socket, log)
        address = f"http+unix://{quote(str(socket), safe='')}"
        with PodmanClient(base_url=address, timeout=_START_SECONDS, max_pool_size=32) as client:
            client.api.trust_env = False  # a proxy has no part in a Unix socket
            podman = Podman(client, socket, owner)
            await podman.prepare()
            yield podman


def ends_at_logout() -> bool:
    """systemd ends a user's containers with their last session, unless they linger."""
    if os.geteuid() == 0 or not os.path.exists("/run/systemd/system"):
        return False
    return not Path("/var/lib/systemd/linger", getpass.getuser()).exists()


def hand_over(folder: Path) -> None:
    """Makes a folder that pat has just written the property of the containers' user."""
    if os.geteuid() == 0:
        for path in (folder, *folder.rglob("*")):
            os.lchown(path, NOBODY, NOBODY)


class Podman:
    def __init__(self, client: PodmanClient, socket: Path, owner: str) -> None:
        self._client = client
        self._socket = socket
        self._owner = owner
        self._starting = asyncio.Semaphore(min(16, 2 * hardware.cores()))
        self._cgroups: set[str] = set()
        self._image = ""
        self.version = ""

    @property
    def limits(self) -> str:
        """What holds each limit on this machine."""
        ways = (
            ("memory", "memory", "rlimit and watchdog"),
            ("processes", "pids", "rlimit and watchdog" if _counts_processes() else "watchdog"),
            ("CPU", "cpu", "priority and thread counts only"),
        )
        held = [f"{name}: {'cgroup' if kind in self._cgroups else way}" for name, kind, way in ways]
        return "; ".join([*held, "disk: rlimit and watchdog"])

    async def prepare(self) -> None:
        info = await self._call("describe itself", self._client.info)
        self._cgroups = set(info["host"].get("cgroupControllers") or ())
        self.version = info["version"]["Version"]
        self._image = await self._call("import pat's image", self._import_image)

    async def start(self, box: Box) -> tuple[str, Channel]:
        """A running container's id, and the channel whose closing ends it."""
        async with self._starting:
            settings = self._settings(box)
            container = await self._call(
                "create a container", lambda: self._client.containers.create(**settings)
            )
            name, channel = str(container.id), None
            try:
                async with asyncio.timeout(_START_SECONDS):
                    channel = await Channel.attach(self._socket, name)
                    await self._call("start a container", container.start)
                    await channel.receive()
            except BaseException as error:
                if channel:
                    channel.close()
                if isinstance(error, Exception):  # when cancelled, the final clean-up removes it
                    await self.remove(name)
                if isinstance(error, ChannelBroken | TimeoutError):
                    raise PatError(f"a container did not start: {error}", _FIX) from error
                raise
            return name, channel

    async def remove(self, container: str) -> None:
        options = {"force": True, "timeout": 0}
        with suppress(PatError):  # the final clean-up tries again
            await self._call(
                "remove a container",
                lambda: self._client.api.delete(f"/containers/{container}", params=options),
            )

    async def _call(self, purpose: str, function: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(function)
        except (APIError, ImageNotFound, NotFound, OSError) as error:
            reason = getattr(error, "explanation", None) or error
            raise PatError(f"Podman could not {purpose}: {reason}", _FIX) from error

    def _import_image(self) -> str:
        name = image_name()
        with sole_maker(cache_folder("podman") / "image"):
            if not self._client.images.exists(name):
                reply = self._client.api.post(
                    "/images/import", params={"reference": name}, data=image.skeleton()
                )
                reply.raise_for_status()
        return name

    def _settings(self, box: Box) -> dict[str, Any]:
        most = box.resources
        # A user namespace of its own also gives a rootless container its own count of processes.
        host = NOBODY if os.geteuid() == 0 else 0
        mapping = [{"container_id": 0, "host_id": host, "size": 1}]
        supervised = {
            "memory": most.memory,
            "disk": most.disk,
            "processes": most.processes,
            "output": limits.COMMAND_OUTPUT,
            "memory_cgroup": "memory" in self._cgroups,
            "count_processes": _counts_processes(),
        }
        by_cgroup = {
            "memory": {"mem_limit": most.memory, "memswap_limit": most.memory},
            "pids": {"pids_limit": most.processes + 16},  # room for the supervisor to act
            "cpu": {"cpu_period": 100_000, "cpu_quota": int(most.cpus * 100_000)},
        }
        scratch = {"type": "tmpfs", "source": "tmpfs", "size": most.memory // 2, "mode": 1777}
        return {
            "image": self._image,
            "command": [image.PYTHON, "-I", "-S", image.SUPERVISOR, json.dumps(supervised)],
            "labels": {LABEL: self._owner},
            "hostname": "sandbox",
            "working_dir": box.workdir,
            "environment": _environment(most),
            "mounts": [*map(_mount, box.mounts), {**scratch, "target": "/tmp"}],
            "shm_size": most.memory // 2,
            "stdin_open": True,
            "auto_remove": True,
            "log_config": {"Type": "none"},
            "network_mode": "none",
            "use_config_proxy": False,
            "cap_drop": ["all"],
            "no_new_privileges": True,
            "read_only": True,
            "userns_mode": "private",
            "idmappings": {"UIDMap": mapping, "GIDMap": mapping},
            # Podman's defaults for root are above the hard limits of some hosts, and then fail.
            "ulimits": [
                _ulimit("nofile", resource.RLIMIT_NOFILE, 16_384),
                _ulimit("nproc", resource.RLIMIT_NPROC, 32_768),  # Podman lowers its own to pid_max
            ],
            **{
                key: value
                for controller in self._cgroups
                for key, value in by_cgroup.get(controller, {}).items()
            },
        }


def _removal(owner: str) -> str:
    """A container that is still starting can slip through one attempt."""
    listing = f"podman ps -aq --filter label={LABEL}={owner}"
    attempt = f'left=$({listing}); [ "$left" ] || break; podman rm -fi -t 0 $left'
    return f"for _ in 1 2 3; do {attempt}; done"


def image_name() -> str:
    return f"localhost/pat-host:{hashlib.sha256(image.skeleton()).hexdigest()[:16]}"


def configuration() -> Path:
    """Stands in for the user's containers.conf, so that none of its mounts or devices get in.

    It is kept, because Podman reads it again to clean up after a container that outlives pat.
    """
    modern = os.path.exists("/sys/fs/cgroup/cgroup.controllers")
    runtime = "crun" if modern and shutil.which("crun") else "runc"  # crun fails on hybrid cgroups
    # A keyring for each container would use up the user's quota of keys near 200 containers.
    text = f'[containers]\nkeyring=false\n[engine]\nruntime="{runtime}"\nevents_logger="none"\n'
    file = cache_folder("podman") / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.conf"
    if not file.exists():
        draft = file.with_suffix(f".{os.getpid()}")
        draft.write_text(text)
        draft.replace(file)
    return file


async def _wait_for(service: "subprocess.Popen[bytes]", socket: Path, log: Path) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while service.poll() is None:
                with suppress(OSError):
                    _, probe = await asyncio.open_unix_connection(socket)
                    probe.close()
                    return
                await asyncio.sleep(0.02)
    raise PatError(
        f"Podman did not start:\n{log_tail(log)}",
        "Check `podman info`. Rootless Podman needs a line for you in /etc/subuid and /etc/subgid.",
    )


def _counts_processes() -> bool:
    """Before Linux 5.14, RLIMIT_NPROC counts all of a user's containers together."""
    return [int(part) for part in re.findall(r"\d+", platform.release())[:2]] >= [5, 14]


def _environment(resources: Resources) -> dict[str, str]:
    return {
        "PATH": f"/opt/pat/bin:{image.PACKAGES}/bin:/usr/bin:/usr/sbin:/usr/local/bin",
        "PYTHONPATH": f"{image.PACKAGES}:{image.LIBRARY}",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # so that a command that times out shows how far it got
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "TAR_OPTIONS": "--no-same-owner",  # tar takes user 0 for root, but only one user exists
        **{f"{library}_NUM_THREADS": str(math.ceil(resources.cpus)) for library in _THREAD_COUNTS},
    }


def _mount(mount: Mount) -> dict[str, object]:
    kind = "bind" if mount.source else "tmpfs"
    settings = {"type": kind, "source": str(mount.source or kind), "target": mount.target}
    # Otherwise Podman fills a tmpfs with a copy of what it covers. podman-py has no keyword for
    # this option, but passes the value of "propagation" through as it is.
    cover = {} if mount.source else {"propagation": "notmpcopyup"}
    return {**settings, **cover, "read_only": not mount.writable}


def _ulimit(name: str, kind: int, wanted: int) -> dict[str, object]:
    hard = resource.getrlimit(kind)[1]
    value = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    return {"Name": name, "Soft": value, "Hard": value}
