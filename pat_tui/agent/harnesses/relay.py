"""Runs in an agent's container: starts the agent CLI, and passes its requests to the engine.

The engine connects, sends its answer to the pending request as one line of JSON, and reads
what comes next: "request" and a body, or "ended" and the CLI's last output. The agent can reach
or replace all of this, so the engine trusts none of it. It needs only the standard library of
Python 3.8.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import socketserver
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler
from typing import BinaryIO

_TAIL_BYTES = 600


class Relay(socketserver.TCPServer):
    """Serves one of the CLI's requests at a time. Others wait in the kernel's queue."""

    timeout = 0.1
    request_queue_size = 64

    def __init__(self, cli_port: int, engine_port: int, max_bytes: int) -> None:
        super().__init__(("127.0.0.1", cli_port), RelayHandler)
        self.engine_listener = socket.create_server(("127.0.0.1", engine_port))
        self.max_bytes = max_bytes

    def await_answer(self) -> bytes:
        self.engine, _ = self.engine_listener.accept()
        with self.engine.makefile("rb") as lines:
            return str(json.loads(lines.readline())).encode()

    def tell_engine(self, kind: bytes, text: bytes) -> None:
        with self.engine:
            self.engine.sendall(kind + b"\n" + text)


class RelayHandler(BaseHTTPRequestHandler):
    server: Relay
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > self.server.max_bytes:
            self.send_error(413)
            return
        self.server.tell_engine(b"request", self.rfile.read(int(length)))
        self.wfile.write(self.server.await_answer())


def keep_tail(output: BinaryIO, tail: bytearray) -> None:
    while data := os.read(output.fileno(), 65536):
        tail[:] = (tail + data)[-_TAIL_BYTES:]


def rename(name: bytes) -> None:
    """Renames this process, so that it survives an agent's `pkill python`, even with -f."""
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/self/comm", "wb") as file:
            file.write(name)
        with open("/proc/self/stat", "rb") as file:
            start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            memory.seek(start)
            memory.write(name.ljust(end - start, b"\0"))


def main(command: str, cli_port: int, engine_port: int, max_bytes: int) -> None:
    relay = Relay(cli_port, engine_port, max_bytes)
    if os.fork():
        return  # both ports are open, so the engine may go on
    rename(b"pat-relay")
    cli = subprocess.Popen(
        ["/bin/bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    tail = bytearray()
    reader = threading.Thread(target=keep_tail, args=(cli.stdout, tail), daemon=True)
    reader.start()
    relay.await_answer()
    while cli.poll() is None:
        relay.handle_request()
    reader.join(1)
    relay.tell_engine(b"ended", bytes(tail))


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
