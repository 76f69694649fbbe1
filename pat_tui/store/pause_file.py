"""A file that says why a run has paused itself. It can be written when the database cannot."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pat_tui.store.folder import RunFolder

_NAME = "hold"  # as released engines name it
_BYTES = 4096  # allocated at the start, so that it can be written on a full disk


@contextmanager
def open_pause_file(run: RunFolder) -> Iterator[Callable[[str], None]]:
    """Yields a function that replaces the text."""

    def write(text: str) -> None:
        with suppress(OSError, ValueError):  # a last write to the database can outlast the file
            os.pwrite(file.fileno(), text.encode(errors="replace")[:_BYTES].ljust(_BYTES), 0)

    with (run.path / _NAME).open("wb") as file:
        try:
            write("")
            yield write
        finally:
            (run.path / _NAME).unlink(missing_ok=True)


def read_pause_file(run: RunFolder) -> str | None:
    """The reason for the pause, if any. It is stale unless the engine is alive."""
    try:
        return (run.path / _NAME).read_bytes().decode(errors="replace").strip() or None
    except OSError:
        return None
