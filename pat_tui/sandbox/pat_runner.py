"""Lets a verifier feed and time submitted code, which runs in a container of its own.

The verifier imports this. Run as a program, it is the other end, beside the submission. Nothing
from that end is trusted: it gets pipes, and the verifier keeps the answers and the clock. It runs
on the host's system Python, so it needs only the standard library of version 3.9.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import fcntl
import functools
import json
import mmap
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time
import traceback
from types import TracebackType
from typing import NamedTuple

_SOCKET, _DONE = "/runner/socket", "/runner/done"
_LONGEST_COMMAND = 100_000
_MOST_OUTPUT = 256 * 2**20
_KEPT_ERRORS = 4000
_PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 4, 22, 36, 38
# For each processor, what seccomp calls it, and the number of sched_setaffinity.
_SET_AFFINITY = {"x86_64": (0xC000003E, 203), "aarch64": (0xC00000B7, 122)}


class SubmissionFault(Exception):
    """If the verifier does not catch it, the submission is invalid, with this as the feedback.

    `stderr` is left out of that, since a program could print its hidden inputs there.
    """

    def __init__(self, reason: str, stderr: str = "") -> None:
        super().__init__(reason)
        self.stderr = stderr


class Result(NamedTuple):
    stdout: bytes
    seconds: float


def run(command: str, stdin: bytes = b"", timeout: float = 60) -> Result:
    """Runs a command in the folder of the submitted files, and waits for it to end."""
    start = time.perf_counter()
    with Program(command, timeout) as program:
        program.send(stdin)
        return Result(program.finish(), time.perf_counter() - start)


class Program:
    """A command that has `timeout` seconds in all. One runs at a time.

    With `memory`, that many bytes are shared with it: the file whose descriptor is in PAT_MEMORY.
    A `trusted` one runs beside the verifier instead, so that a baseline is timed in the same way.
    With `core`, neither it nor anything that it starts can run on any other core.
    """

    def __init__(
        self,
        command: str,
        timeout: float = 60,
        *,
        memory: int = 0,
        trusted: bool = False,
        core: int | None = None,
    ) -> None:
        if core is not None and os.uname().machine not in _SET_AFFINITY:
            raise RuntimeError(f"core= works only on {' and '.join(_SET_AFFINITY)}")
        control = None if trusted else _control()
        self._monitor_pid = 0
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._output, self._errors = bytearray(), b""
        shared = os.memfd_create("memory", os.MFD_ALLOW_SEALING)
        os.ftruncate(shared, max(1, memory))
        # Or the program could shrink it, and the verifier would die reading past the end.
        fcntl.fcntl(shared, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW)
        self.memory = mmap.mmap(shared, 0)
        (stdin, self._stdin), (self._stdout, stdout), (self._stderr, stderr) = (
            os.pipe() for _ in range(3)
        )
        self._open = {self._stdin, self._stdout, self._stderr}
        for pipe in self._open:
            os.set_blocking(pipe, False)
        self._status_socket, far_end = socket.socketpair()
        handles = [stdin, stdout, stderr, shared, far_end.detach()]
        if control:
            with contextlib.suppress(OSError):  # then the pipes close, and reading says so
                socket.send_fds(control, [f"{core} {command}".encode()], handles)
        elif monitor_pid := os.fork():
            self._monitor_pid = monitor_pid
        else:
            try:
                self._release()
                _monitor(command, core, handles)
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        for handle in handles:
            os.close(handle)

    def __enter__(self) -> Program:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def send(self, data: bytes) -> None:
        """Writes to the program's input. If it has closed that, the rest is dropped."""
        rest = memoryview(data).cast("B")
        while rest and self._stdin in self._open:
            try:
                rest = rest[os.write(self._stdin, rest) :]
            except BlockingIOError:
                self._wait([self._stdin])
            except BrokenPipeError:
                self._close(self._stdin)

    def receive(self, size: int) -> bytes:
        while len(self._output) < size:
            self._wait_for_output()
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def receive_line(self) -> bytes:
        searched = 0
        while (end := self._output.find(b"\n", searched)) < 0:
            searched = len(self._output)
            self._wait_for_output()
        return self.receive(end + 1)[:-1]

    def finish(self) -> bytes:
        """Ends its input, and returns the rest of its output once it has exited with status 0.

        By then all that it started has ended too, so none of it can disturb what is timed next.
        """
        self._close(self._stdin)
        while self._open:
            self._wait([])
        if not select.select([self._status_socket], [], [], self._seconds_left())[0]:
            raise self._timed_out()
        if self._status_socket.recv(1) != b"\0":
            raise self._fault("The submission's program failed.")
        return self.receive(len(self._output))

    def _wait_for_output(self) -> None:
        if self._stdout not in self._open:
            self.finish()
            raise self._fault("The submission's program ended before it had answered.")
        self._wait([])

    def _wait(self, writing: list[int]) -> None:
        reading = self._open - {self._stdin}
        for pipe in select.select(reading, writing, [], self._seconds_left())[0]:
            data = os.read(pipe, 2**20)
            if not data:
                self._close(pipe)
            elif pipe == self._stdout:
                self._output += data
            else:
                self._errors = (self._errors + data)[-_KEPT_ERRORS:]
        if len(self._output) > _MOST_OUTPUT:
            raise self._fault(f"The submission's program printed over {_MOST_OUTPUT >> 20} MiB.")

    def _seconds_left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise self._timed_out()
        return seconds

    def _timed_out(self) -> SubmissionFault:
        return self._fault(f"The submission's program took over {self._timeout:g} seconds.")

    def _fault(self, reason: str) -> SubmissionFault:
        return SubmissionFault(reason, self._errors.decode(errors="replace"))

    def _close(self, pipe: int) -> None:
        if pipe in self._open:
            self._open.remove(pipe)
            os.close(pipe)

    def _release(self) -> None:
        for pipe in list(self._open):
            self._close(pipe)
        if self._monitor_pid:
            self._status_socket.shutdown(socket.SHUT_WR)  # a later fork may hold a copy of it
            os.waitpid(self._monitor_pid, 0)
            self._monitor_pid = 0
        self._status_socket.close()


@functools.cache
def _control() -> socket.socket:
    if not os.path.isdir(os.path.dirname(_SOCKET)):
        raise RuntimeError("pat_runner needs runner = true under [verifier] in task.toml")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(_SOCKET)
        listener.listen(1)
        control = listener.accept()[0]  # no submitted code has run yet
    control.setblocking(False)  # or a submission could hang the verifier by stopping the other end
    return control


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if not isinstance(error, SubmissionFault):
        return sys.__excepthook__(kind, error, trace)
    print("\n" + json.dumps({"valid": False, "feedback": str(error)}), flush=True)
    return None


def _monitor(command: str, core: int | None, handles: list[int]) -> None:
    """Runs a command until it ends or the verifier hangs up, and then sends its exit status."""
    stdin, stdout, stderr, shared, status_socket = handles
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    child = subprocess.Popen(
        ["bash", "-c", command],
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=[shared],
        env={**os.environ, "PAT_MEMORY": str(shared)},
        start_new_session=True,
        preexec_fn=None if core is None else lambda: _pin_to_core(core),  # noqa: PLW1509 (no threads)
    )
    ended = os.pidfd_open(child.pid)
    for handle in (stdin, stdout, stderr, shared):
        os.close(handle)
    select.select([status_socket, ended], [], [])
    os.killpg(child.pid, signal.SIGKILL)
    failed = child.wait() != 0
    _end_orphans()
    with contextlib.suppress(OSError):
        os.write(status_socket, bytes([failed]))
    os.close(ended)
    os.close(status_socket)


def _end_orphans() -> None:
    """Whatever left the program's group is now a child of this process, or will become one."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
                    if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                        os.kill(int(pid), signal.SIGKILL)


def _pin_to_core(core: int) -> None:
    """Any process may widen its own affinity, so a seccomp filter takes that call away."""
    os.sched_setaffinity(0, {core})
    processor, call = _SET_AFFINITY[os.uname().machine]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    steps = [  # each is an operation, the steps to skip if true and if false, and a value
        (load, 0, 0, 4),
        (if_equal, 0, 4, processor),  # 32-bit calls have other numbers,
        (load, 0, 0, 0),
        (if_at_least, 2, 0, 2**30),  # and so have x32's
        (if_equal, 1, 0, call),
        (answer, 0, 0, 0x7FFF0000),
        (answer, 0, 0, 0x00050000 | errno.EPERM),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps), ctypes.addressof(code)))
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    _prctl(_PR_SET_SECCOMP, 2, ctypes.addressof(program))


def _prctl(option: int, first: int, second: int = 0) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, *map(ctypes.c_ulong, (first, second, 0, 0))):
        raise OSError(ctypes.get_errno(), "prctl failed")


def _serve() -> None:
    # Programs run as the same user. They can kill this, which shows, but cannot speak for it.
    _prctl(_PR_SET_DUMPABLE, 0)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as control:
        while control.connect_ex(_SOCKET):
            if os.path.exists(_DONE):
                return
            time.sleep(0.01)
        while True:
            request, handles, _, _ = socket.recv_fds(control, _LONGEST_COMMAND, 5)
            if not handles:
                return
            core, _, command = request.decode().partition(" ")
            _monitor(command, int(core) if core.isdigit() else None, handles)


if __name__ == "__main__":
    _serve()
else:
    sys.excepthook = _report
