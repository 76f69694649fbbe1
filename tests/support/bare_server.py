"""The real llama-server, without pat's supervision, for tests of a model file itself."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import aiohttp

from pat_tui.host.child_process import child_process, log_tail
from pat_tui.host.folders import private_folder
from pat_tui.serving.llamacpp.build import ensure_program


@asynccontextmanager
async def bare_server(
    model: Path, log: Path, *options: str
) -> AsyncIterator[aiohttp.ClientSession]:
    program = ensure_program(None, gpu=False)
    async with private_folder() as folder:
        socket = str(folder / "server.sock")
        command = [str(program.path), "-m", str(model), "--host", socket, "-t", "1", *options]
        async with (
            child_process(command, log=log) as server,
            aiohttp.ClientSession("http://llama", connector=aiohttp.UnixConnector(socket)) as http,
        ):
            while not await _healthy(http):
                assert server.poll() is None, log_tail(log, 20)
                await asyncio.sleep(0.02)
            yield http


async def post(http: aiohttp.ClientSession, path: str, **body: object) -> dict:
    async with http.post(path, json=body) as response:
        assert response.ok, await response.text()
        return await response.json()


async def _healthy(http: aiohttp.ClientSession) -> bool:
    with suppress(aiohttp.ClientConnectionError):
        async with http.get("/health") as response:
            return response.ok
    return False
