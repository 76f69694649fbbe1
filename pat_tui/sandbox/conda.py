"""A task's programs from conda-forge, installed once on the host for its containers to read."""

import platform
from collections.abc import Sequence
from pathlib import Path

from pat_tui.domain.errors import BadInput
from pat_tui.host.install import conda
from pat_tui.host.progress import step
from pat_tui.sandbox.image import cached_for_containers

PREFIX = "/opt/conda"

_FIX_NAMES = 'Under conda in task.toml, name packages of conda-forge, such as "lean4==4.33.0".'


def ensure_conda(specs: Sequence[str]) -> Path:
    """A folder with `specs` and what they need, which works when mounted at PREFIX."""
    wanted = sorted(set(specs))

    def install(draft: Path) -> None:
        _check(wanted)
        with step(f"Installing {', '.join(wanted)} for the containers") as show:
            try:
                conda.install(wanted, draft, PREFIX, show)
            except conda.Unsolvable as error:
                raise BadInput(error.cause, _FIX_NAMES) from error

    return cached_for_containers("conda", (platform.machine(), wanted), install)


def _check(specs: Sequence[str]) -> None:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    for spec in specs:
        # Every way to name a channel, an address or a file needs one of these.
        if any(mark in spec for mark in ":/\\["):
            raise BadInput(f"{spec!r} is more than a package's name and version", _FIX_NAMES)
        try:
            MatchSpec(spec, strict=True)
        except InvalidMatchSpecError as error:
            raise BadInput(f"{spec!r} is not a conda package: {error}", _FIX_NAMES) from error
