"""`pat watch` as a process of its own, in a pseudo-terminal."""

import os
import pty
import select
import subprocess
import termios
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import pyte

from tests.support.lab import PAT

_COLUMNS, _ROWS = 100, 40
_TIMEOUT = 60.0  # only a failing test waits this long


class Terminal:
    def __init__(self, process: subprocess.Popen[bytes], descriptor: int) -> None:
        self.process = process
        self._descriptor = descriptor
        self._screen = pyte.Screen(_COLUMNS, _ROWS)
        self._stream = pyte.ByteStream(self._screen)

    def type(self, keys: bytes) -> None:
        os.write(self._descriptor, keys)

    def sees(self, text: str) -> None:
        deadline = time.monotonic() + _TIMEOUT
        while text not in (shown := "\n".join(self._screen.display)):
            assert time.monotonic() < deadline, f"Gave up on {text!r}:\n{shown}"
            assert self.process.poll() is None, f"The console has ended:\n{shown}"
            self._read()

    def exit_status(self) -> int:
        deadline = time.monotonic() + _TIMEOUT
        while (status := self.process.poll()) is None:
            assert time.monotonic() < deadline, "The console has not ended."
            self._read()
        return status

    def _read(self) -> None:
        with suppress(OSError):  # EIO, once the process has ended
            while select.select([self._descriptor], [], [], 0.05)[0]:
                self._stream.feed(os.read(self._descriptor, 2**16))


@contextmanager
def watching_in_terminal(run: Path, environment: Mapping[str, str]) -> Iterator[Terminal]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (_ROWS, _COLUMNS))
    # pytest's workers inherit a size from readline, and these variables override the terminal's.
    size = {"COLUMNS": str(_COLUMNS), "LINES": str(_ROWS)}
    environment = {**environment, **size, "TERM": "xterm-256color"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*PAT, "watch", run], env=environment, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
