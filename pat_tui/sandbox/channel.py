"""Lines of JSON to and from a container's supervisor, over Podman's attach stream.

podman-py can only read from an attached container, so this speaks to the socket itself.
"""

import asyncio
import json
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB

_FRAME = struct.Struct(">BxxxI")
_STDOUT = 1
_LONGEST_LINE = 16 * MIB


class ChannelBroken(Exception):
    """The container has ended, or has sent what no supervisor would."""


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._complaint = b""

    @classmethod
    async def attach(cls, socket: Path, container: str) -> Self:
        # With no detachKeys, no bytes in a command can be taken for Ctrl-P Ctrl-Q.
        request = (
            f"POST /v4.0.0/libpod/containers/{container}/attach"
            "?stream=true&stdin=true&stdout=true&stderr=true&detachKeys= HTTP/1.1\r\n"
            "Host: podman\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n"
        )
        try:
            channel = cls(*await asyncio.open_unix_connection(socket))
        except OSError as error:
            raise ChannelBroken(f"Podman does not answer: {error}") from error
        try:
            with channel._breaking():
                channel._writer.write(request.encode())
                status = (await channel._reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0]
                if b" 101 " not in status and b" 200 " not in status:
                    reason = await channel._reader.read(1000)  # attaching sets the container up
                    raise ChannelBroken((reason or status).decode(errors="replace").strip())
        except BaseException:
            channel.close()
            raise
        return channel

    @property
    def ended(self) -> bool:
        return self._reader.at_eof() or self._reader.exception() is not None

    async def send(self, message: Mapping[str, object]) -> None:
        with self._breaking():
            self._writer.write(json.dumps(message).encode() + b"\n")
            await self._writer.drain()

    async def receive(self) -> bytes:
        line = bytearray()
        with self._breaking():
            while not line.endswith(b"\n"):
                stream, size = _FRAME.unpack(await self._reader.readexactly(_FRAME.size))
                if len(line) + size > _LONGEST_LINE:
                    raise ChannelBroken("the container sent too long a line")
                data = await self._reader.readexactly(size)
                if stream == _STDOUT:
                    line += data
                else:
                    self._complaint = (self._complaint + data)[-300:]
        return bytes(line)

    async def hang_up(self) -> None:
        """Returns once the supervisor has ended, and so all else in the container."""
        with suppress(OSError):
            self._writer.write_eof()
            while await self._reader.read(65536):
                pass

    def close(self) -> None:
        self._writer.close()

    @contextmanager
    def _breaking(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError, asyncio.LimitOverrunError) as error:
            complaint = one_line(self._complaint.decode(errors="replace"), 300)
            raise ChannelBroken(complaint or "the container has ended") from error
