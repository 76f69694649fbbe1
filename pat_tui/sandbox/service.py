"""A private Podman service, which is started again if it dies or hangs."""

import asyncio
import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from uuid import uuid4

from pat_tui.domain.errors import PatError
from pat_tui.host.child_process import child_process, log_tail
from pat_tui.host.folders import cache_folder

LABEL = "pat.engine"
START_SECONDS = 120

_ANSWER_SECONDS = 20


class PodmanService:
    """However it ends, so does every container with its `owner` label."""

    def __init__(self, socket: Path, log: Path, report: Callable[[str], None]) -> None:
        self.socket = socket
        self.owner = uuid4().hex
        self.starts = 0
        self._log = log
        self._report = report
        self._running = AsyncExitStack()
        self._reviving = asyncio.Lock()

    async def start(self) -> None:
        self.socket.unlink(missing_ok=True)
        process = await self._running.enter_async_context(
            child_process(
                ["podman", "system", "service", "--time", "0", f"unix://{self.socket}"],
                log=self._log,
                environment={**os.environ, "CONTAINERS_CONF": str(configuration())},
                cleanup=_removal(self.owner),
                folder=cache_folder("podman"),  # conmon leaves a file named "oom" wherever it runs
            )
        )
        await self._wait_for(process)
        self.starts += 1

    async def stop(self) -> None:
        await self._running.aclose()

    async def revive(self) -> None:
        """Does nothing if it answers."""
        async with self._reviving:
            if not await self._answers():
                await self.stop()
                try:
                    await self.start()
                except OSError as error:
                    raise PatError(
                        f"Podman could not be started again: {error}", "Run `pat doctor`."
                    ) from error
                self._report("Podman's service had ended, and its containers with it. Restarted.")

    async def _answers(self) -> bool:
        with suppress(OSError):  # a timeout is one
            async with asyncio.timeout(_ANSWER_SECONDS):
                reader, writer = await asyncio.open_unix_connection(self.socket)
                try:
                    writer.write(b"GET /_ping HTTP/1.0\r\n\r\n")
                    return b" 200 " in await reader.readline()
                finally:
                    writer.close()
        return False

    async def _wait_for(self, process: "subprocess.Popen[bytes]") -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(START_SECONDS):
                while process.poll() is None:
                    if await self._answers():
                        return
                    await asyncio.sleep(0.02)
        raise PatError(
            f"Podman did not start:\n{log_tail(self._log)}",
            "Check `podman info`. Rootless Podman needs a line for you in /etc/subuid and "
            "/etc/subgid.",
        )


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


def _removal(owner: str) -> str:
    """A container that is still starting can slip through one attempt."""
    listing = f"podman ps -aq --filter label={LABEL}={owner}"
    attempt = f'left=$({listing}); [ "$left" ] || break; podman rm -fi -t 0 $left'
    return f"for _ in 1 2 3; do {attempt}; done"
