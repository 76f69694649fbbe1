"""Installing packages from conda-forge into a folder, with no conda on the machine."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from pat_tui.domain.errors import PatError

if TYPE_CHECKING:
    import rattler

CHANNEL = "conda-forge"


class Unsolvable(PatError):
    """conda-forge has no set of packages that meets the request on this machine."""


def install(specs: Sequence[str], draft: Path, prefix: str, show: Callable[[float], None]) -> None:
    """Installs into `draft`, to be run from `prefix` later. Downloads are left beside `draft`."""
    # rattler needs an event loop, and the caller's thread may be in the middle of its own.
    loop = asyncio.new_event_loop()
    task = loop.create_task(_install(specs, draft, prefix, show))
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)  # or Ctrl-C would wait for the download
    finally:
        loop.close()


async def solve(specs: Sequence[str], scratch: Path) -> list["rattler.RepoDataRecord"]:
    """The packages that installing `specs` would fetch."""
    import rattler

    try:
        return await rattler.solve(
            [CHANNEL],
            specs,
            rattler.Gateway(scratch / "index", client=_client()),
            virtual_packages=rattler.VirtualPackage.detect(cache_dir=scratch / "machine"),
            channel_relations="disabled",
        )
    except rattler.exceptions.SolverError as error:
        raise Unsolvable(f"cannot install {', '.join(specs)}: {str(error).strip()}") from error


def _client() -> "rattler.Client":
    from rattler import Client
    from rattler.networking import RetryMiddleware

    return Client([RetryMiddleware()])  # the default one reads the user's credentials


async def _install(
    specs: Sequence[str], draft: Path, prefix: str, show: Callable[[float], None]
) -> None:
    import rattler
    from rattler import exceptions

    class Reporter(rattler.InstallerReporter):
        def __init__(self, size: int) -> None:
            self._size = size
            self._received: dict[int, int] = {}

        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
            self._received[download_idx] = progress
            show(min(1, sum(self._received.values()) / self._size))

    try:
        records = await solve(specs, draft.parent)
        # mypy takes the hooks that do nothing by default for abstract ones.
        reporter = Reporter(sum(record.size or 1 for record in records))  # type: ignore[abstract]
        await rattler.install(
            records,
            draft,
            draft.with_name("downloads"),
            client=_client(),
            alternative_target_prefix=prefix,
            execute_link_scripts=False,  # they would run a task's choice of code on the host
            reporter=reporter,
        )
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        raise PatError(
            f"could not fetch {', '.join(specs)} from conda-forge: {error}",
            f"Check the network, and the free space in {draft.parent.parent}.",
        ) from error
