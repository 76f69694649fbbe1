"""Making and removing containers."""

import asyncio
import getpass
import hashlib
import json
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from podman import PodmanClient
from podman.errors import APIError, ImageNotFound, NotFound

from pat_tui.domain.errors import PatError
from pat_tui.host import hardware
from pat_tui.host.folders import cache_folder, sole_maker
from pat_tui.host.install import packages
from pat_tui.host.progress import say
from pat_tui.sandbox import image
from pat_tui.sandbox.channel import Channel, ChannelBroken
from pat_tui.sandbox.container_spec import NOBODY, ContainerSpec, counts_processes, specification
from pat_tui.sandbox.service import LABEL, START_SECONDS, PodmanService

T = TypeVar("T")

_FIX = "Run `pat doctor`."
_FIX_CDI = "Describe the GPUs to Podman: sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml"


@asynccontextmanager
async def open_podman(
    sockets: Path, log: Path, report: Callable[[str], None] = say
) -> AsyncIterator["Podman"]:
    """However pat ends, the service and every container that it made end too."""
    packages.require(containers=True)
    service = PodmanService(sockets / "podman.sock", log, report)
    try:
        await service.start()
        address = f"http+unix://{quote(str(service.socket), safe='')}"
        with PodmanClient(base_url=address, timeout=START_SECONDS, max_pool_size=32) as client:
            client.api.trust_env = False  # a proxy has no part in a Unix socket
            podman = Podman(client, service)
            await podman.prepare()
            yield podman
    finally:
        await service.stop()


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


def reclaim(folder: Path) -> None:
    """Hands over a folder again if copying its run gave it another owner."""
    if folder.lstat().st_uid != NOBODY:
        hand_over(folder)


class Podman:
    def __init__(self, client: PodmanClient, service: PodmanService) -> None:
        self._client = client
        self._service = service
        self._starting = asyncio.Semaphore(min(16, 2 * hardware.cores()))
        self._cgroups: set[str] = set()
        self._image = ""
        self.version = ""

    @property
    def limits(self) -> str:
        """What holds each limit on this machine."""
        ways = (
            ("memory", "memory", "rlimit and watchdog"),
            ("processes", "pids", "rlimit and watchdog" if counts_processes() else "watchdog"),
            ("CPU", "cpu", "priority and thread counts only"),
        )
        held = [f"{name}: {'cgroup' if kind in self._cgroups else way}" for name, kind, way in ways]
        return "; ".join([*held, "disk: rlimit and watchdog"])

    async def prepare(self) -> None:
        info = await self._call("describe itself", self._client.info)
        self._cgroups = set(info["host"].get("cgroupControllers") or ())
        self.version = info["version"]["Version"]
        self._image = await self._call("import pat's image", self._import_image)

    async def start(self, box: ContainerSpec) -> tuple[str, Channel]:
        """A running container's id, and the channel whose closing ends it."""
        starts = self._service.starts
        try:
            return await self._launch(box)
        except PatError:
            await self._service.revive()
            if self._service.starts == starts:
                raise
        return await self._launch(box)

    async def _launch(self, box: ContainerSpec) -> tuple[str, Channel]:
        async with self._starting:
            name, channel = await self._call("create a container", lambda: self._create(box)), None
            try:
                async with asyncio.timeout(START_SECONDS):
                    channel = await Channel.attach(self._service.socket, name)
                    await self._call("start a container", lambda: self._start(name))
                    await channel.receive()
            except BaseException as error:
                if channel:
                    channel.close()
                if isinstance(error, Exception):  # when cancelled, the final clean-up removes it
                    await self.remove(name)
                if isinstance(error, ChannelBroken | TimeoutError):
                    raise PatError(f"a container did not start: {error}", _fix(error)) from error
                raise
            return name, channel

    async def remove(self, container: str) -> None:
        options = {"force": True, "timeout": 0}
        with suppress(PatError):  # the final clean-up tries again
            # If it hangs, each agent's call would wait out its timeout, a few threads at a time.
            await self._service.revive()
            await self._call(
                "remove a container",
                lambda: self._client.api.delete(f"/containers/{container}", params=options),
            )

    async def _call(self, purpose: str, function: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(function)
        except (APIError, ImageNotFound, NotFound, OSError) as error:
            reason = getattr(error, "explanation", None) or error
            raise PatError(f"Podman could not {purpose}: {reason}", _fix(reason)) from error

    def _import_image(self) -> str:
        name = image_name()
        with sole_maker(cache_folder("podman") / "image"):
            if not self._client.images.exists(name):
                reply = self._client.api.post(
                    "/images/import", params={"reference": name}, data=image.skeleton()
                )
                reply.raise_for_status()
        return name

    def _create(self, box: ContainerSpec) -> str:
        wanted = specification(box, self._image, self._cgroups) | {
            "labels": {LABEL: self._service.owner}
        }
        reply = self._client.api.post(
            "/containers/create",
            headers={"content-type": "application/json"},
            data=json.dumps(wanted),
        )
        reply.raise_for_status()
        return str(reply.json()["Id"])

    def _start(self, container: str) -> None:
        self._client.api.post(f"/containers/{container}/start").raise_for_status()


def _fix(reason: object) -> str:
    return _FIX_CDI if "CDI" in str(reason) else _FIX


def image_name() -> str:
    return f"localhost/pat-host:{hashlib.sha256(image.skeleton()).hexdigest()[:16]}"
