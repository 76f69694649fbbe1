"""Runs in an agent's container: starts the agent CLI, and holds its requests for the engine.

The engine connects, sends its answer to the request that is held as one line of JSON, and reads
what comes next: "request" and a body, or "ended" and the CLI's last words. The agent can reach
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

_LAST_WORDS = 600


class Engine:
    def __init__(self, port: int) -> None:
        self.listener = socket.create_server(("127.0.0.1", port))

    def await_answer(self) -> bytes:
        self.waiting, _ = self.listener.accept()
        with self.waiting.makefile("rb") as lines:
            return str(json.loads(lines.readline())).encode()

    def send(self, kind: bytes, text: bytes) -> None:
        with self.waiting:
            self.waiting.sendall(kind + b"\n" + text)


class Relay(socketserver.TCPServer):
    """One request at a time. Others wait in the kernel's queue."""

    timeout = 0.1
    request_queue_size = 64

    def __init__(self, port: int, engine: Engine, longest: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.engine = engine
        self.longest = longest


class Handler(BaseHTTPRequestHandler):
    server: Relay
    timeout = 10

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > self.server.longest:
            self.send_error(413)
            return
        self.server.engine.send(b"request", self.rfile.read(int(length)))
        self.wfile.write(self.server.engine.await_answer())


class Program:
    def __init__(self, command: str) -> None:
        self.last_words = b""
        self.process = subprocess.Popen(
            ["/bin/bash", "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.listening = threading.Thread(target=self._listen, daemon=True)
        self.listening.start()

    def _listen(self) -> None:
        assert self.process.stdout
        while data := os.read(self.process.stdout.fileno(), 65536):
            self.last_words = (self.last_words + data)[-_LAST_WORDS:]


def rename(name: bytes) -> None:
    """Agents end their own experiments with `pkill python`, with or without -f."""
    with contextlib.suppress(OSError, ValueError):
        with open("/proc/self/comm", "wb") as file:
            file.write(name)
        with open("/proc/self/stat", "rb") as file:
            start, end = map(int, file.read().rpartition(b")")[2].split()[45:47])
        with open("/proc/self/mem", "r+b", buffering=0) as memory:
            memory.seek(start)
            memory.write(name.ljust(end - start, b"\0"))


def main(command: str, cli_port: int, engine_port: int, longest: int) -> None:
    relay = Relay(cli_port, Engine(engine_port), longest)
    if os.fork():
        return  # both ports are open, so the engine may go on
    rename(b"pat-relay")
    program = Program(command)
    relay.engine.await_answer()
    while program.process.poll() is None:
        relay.handle_request()
    program.listening.join(1)
    relay.engine.send(b"ended", program.last_words)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
