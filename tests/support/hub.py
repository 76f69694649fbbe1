"""A stand-in for the Hugging Face hub, on loopback."""

import hashlib
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from huggingface_hub import constants

REPO = "lab/model"


@dataclass
class Hub:
    """Holds one repository, REPO, at the revision main."""

    files: dict[str, bytes] = field(default_factory=dict)
    cut_after: int | None = None  # bytes of the next transfer
    refusal: tuple[int, str] | None = None  # a status and X-Error-Code for every transfer
    refusal_after_cut: tuple[int, str] | None = None
    corrupt: bool = False
    honours_ranges: bool = True
    storage: str = ""  # another server, to which transfers are redirected
    transfers: list[tuple[str, int, str | None]] = field(default_factory=list)


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self) -> None:
        hub = self.server.hub
        repo, _, rest = self.path[1:].partition("/resolve/")
        revision, _, name = rest.partition("/")
        if repo != REPO:
            return self._refuse(401, "RepoNotFound")
        if revision != "main":
            return self._refuse(404, "RevisionNotFound")
        if name not in hub.files:
            return self._refuse(404, "EntryNotFound")
        size, etag = len(hub.files[name]), hashlib.sha256(hub.files[name]).hexdigest()
        if hub.storage:
            linked = {"X-Linked-Size": size, "X-Linked-Etag": etag}
            return self._answer(302, {"Location": hub.storage + self.path, **linked})
        return self._answer(200, {"Content-Length": size, "ETag": f'"{etag}"'})

    def do_GET(self) -> None:
        hub = self.server.hub
        if hub.refusal:
            return self._refuse(*hub.refusal)
        if hub.storage:
            return self._answer(302, {"Location": hub.storage + self.path, "Content-Length": 0})
        name = self.path.partition("/resolve/main/")[2]
        wanted = self.headers["Range"] if hub.honours_ranges else None
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        hub.transfers.append((name, start, self.headers["Authorization"]))
        content = hub.files[name][::-1] if hub.corrupt else hub.files[name]
        headers = {"Content-Length": len(content) - start}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self._answer(206 if wanted else 200, headers)
        self.wfile.write(content[start:][: hub.cut_after])
        if hub.cut_after is not None:
            hub.cut_after, hub.refusal = None, hub.refusal_after_cut
        return None

    def log_message(self, *_: object) -> None:
        pass

    def _refuse(self, status: int, code: str) -> None:
        self._answer(status, {"X-Error-Code": code, "Content-Length": 0})

    def _answer(self, status: int, headers: dict[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()


@contextmanager
def serve(hub: Hub) -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hub = hub
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def stand_in_hub(folder: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Hub]:
    """Also moves pat's cache and Hugging Face's into `folder`, and sets a made-up token."""
    hub = Hub()
    with serve(hub) as url:
        monkeypatch.setenv("PAT_CACHE", str(folder / "cache"))
        monkeypatch.setenv("HF_TOKEN", "made-up")
        # The library has already read HF_ENDPOINT and its other variables, on import.
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(folder / "huggingface"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        yield hub
