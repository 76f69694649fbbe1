"""Downloading from Hugging Face, in a way that goes on after an interruption.

hf_hub_download writes to a temporary name of its own and deletes it on failure, so a model of
19 GB would start again from nothing. pat keeps the partial file, and uses the calls underneath.
"""

import hashlib
import io
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote, urlsplit

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import format_size
from pat_tui.host.folders import cache_entry, cache_folder, sole_maker
from pat_tui.host.progress import step
from pat_tui.serving.weights.gguf_header import shard_names

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_LOCAL = "give --model a local FILE.gguf"


class NoSuchFile(BadInput):
    """The repository exists, but has no file of that name."""


def download(repo: str, file: str, revision: str) -> Path:
    """The file on this machine. For a split GGUF, the first shard, with the others beside it."""
    if found := find_download(repo, file, revision):
        return found
    folder = download_folder(repo, revision)
    names = shard_names(file)
    for name in names:
        target = folder / name
        with _explained(repo, name, revision):
            target.parent.mkdir(parents=True, exist_ok=True)
            with sole_maker(target):
                if not target.exists():
                    _download(repo, name, revision, target)
    return folder / names[0]


def find_download(repo: str, file: str, revision: str) -> Path | None:
    """Looks in pat's cache, then in the user's Hugging Face cache. Never uses the network."""
    if not file or file.startswith("/") or ".." in PurePosixPath(file).parts:
        raise BadInput(f"{file!r} is not a file in a repository", "Give its path within the repo.")
    names = shard_names(file)
    folder = download_folder(repo, revision)
    with _explained(repo, file, revision):
        if all((folder / name).is_file() for name in names):
            return folder / names[0]

        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(repo, name, revision=revision) for name in names]
    paths = [Path(path) for path in found if isinstance(path, str)]
    return paths[0] if len(paths) == len(names) else None


def download_folder(repo: str, revision: str) -> Path:
    return cache_entry("downloads", cache_name(repo, revision))


def cache_name(repo: str, revision: str) -> str:
    return quote(f"{repo.replace('/', '--')}@{revision}", safe="@")


def named_by(name: str) -> tuple[str, str] | None:
    """The repository and revision of a `cache_name`. The hub allows no "--" in a name."""
    match = re.fullmatch(r"([\w.-]+?)--([\w.-]+)@(.+)", unquote(name))
    return (f"{match[1]}/{match[2]}", match[3]) if match else None


def _require_room(folder: Path, size: int, purpose: str) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise PatError(
            f"{purpose} needs {format_size(size)}, but {folder} has {format_size(free)} free",
            "Make room there, or set PAT_CACHE to a folder on a larger disk.",
        )


def _download(repo: str, file: str, revision: str, target: Path) -> None:
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url, logging
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import (  # type: ignore[attr-defined]  # its __all__ is computed
        build_hf_headers,
        disable_progress_bars,
    )

    logging.set_verbosity(ERROR)  # it would print a signed address at every retry
    disable_progress_bars("huggingface_hub.http_get")
    url = hf_hub_url(repo, file, revision=revision)
    remote = get_hf_file_metadata(url)
    if not remote.etag or remote.size is None:
        raise PatError(
            f"the answer for {file} in {repo} does not come from a Hugging Face hub",
            f"Check HF_ENDPOINT and any proxy, or {_LOCAL}.",
        )
    size, etag = remote.size, remote.etag
    headers = build_hf_headers()
    if urlsplit(remote.location)[:2] != urlsplit(url)[:2]:
        headers.pop("authorization", None)  # the address is signed, and the host is another's

    part = _partial_file(target, etag, size)
    have = part.stat().st_size
    _require_room(target.parent, size - have, f"downloading {target.name}")
    title = f"{'Resuming' if have else 'Downloading'} {target.name} ({format_size(size)})"
    with step(title) as show, _Metered(part, size, show) as output:
        # Told of a size over its limit, http_get refuses, though it can fetch such a file.
        expected = size if have or size <= constants.MAX_HTTP_DOWNLOAD_SIZE else None
        http_get(remote.location, output, resume_size=have, headers=headers, expected_size=expected)
    if not _is_intact(part, etag, size):
        part.unlink()
        raise PatError(
            f"{file} from {repo} does not match its checksum",
            "The damaged copy is deleted. Run the command again to download it afresh.",
        )
    part.replace(target)


def _partial_file(target: Path, etag: str, size: int) -> Path:
    """Named for the content, so that a file that changed upstream is not joined to the old one."""
    key = hashlib.sha256(etag.encode()).hexdigest()[:16]
    part = target.with_name(f"{target.name}.{key}.part")
    for other in target.parent.glob("*.part"):
        ours = other.name.rsplit(".", 2)[0] == target.name
        if ours and (other != part or other.stat().st_size > size):
            other.unlink()
    part.touch()
    return part


def _is_intact(part: Path, etag: str, size: int) -> bool:
    if part.stat().st_size != size:
        return False
    if not re.fullmatch("[0-9a-f]{64}", etag):
        return True  # only large files have their SHA-256 for an ETag
    with step("Checking the download"), part.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == etag


class _Metered(io.BufferedWriter):
    def __init__(self, path: Path, size: int, show: Callable[[float], None]) -> None:
        super().__init__(io.FileIO(path, "a"))
        self._size = size
        self._show = show

    def write(self, data: "ReadableBuffer") -> int:
        written = super().write(data)
        self._show(self.tell() / max(self._size, 1))
        return written


@contextmanager
def _explained(repo: str, file: str, revision: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

        if not isinstance(error, httpx.HTTPError | OSError | ValueError):
            raise
        raise _explain(error, repo, file, revision) from error


def _explain(error: Exception, repo: str, file: str, revision: str) -> PatError:
    from huggingface_hub import errors

    status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
    if isinstance(error, errors.HFValidationError):
        return BadInput(f"{repo!r} is not a Hugging Face repository", "Name one as OWNER/NAME.")
    # The hub answers 401 for a repository that does not exist, so that private ones stay secret.
    if isinstance(error, errors.RepositoryNotFoundError) and not isinstance(
        error, errors.GatedRepoError
    ):
        return BadInput(
            f"Hugging Face has no repository {repo}",
            "Check its spelling. If it is private, set HF_TOKEN.",
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return BadInput(f"{repo} has no revision {revision}", "Name a branch, a tag or a commit.")
    if status == 404:
        return NoSuchFile(f"{repo} has no file {file}", "Check both names on the model's page.")
    if status in (401, 403):
        return PatError(
            f"Hugging Face refuses access to {repo} (HTTP {status})",
            f"If the model is gated, accept its terms and set HF_TOKEN. Or {_LOCAL}.",
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return PatError(
            f"{file} from {repo} is not on this machine, and HF_HUB_OFFLINE is set",
            f"Unset it, or {_LOCAL}.",
        )
    if isinstance(error, OSError) and error.strerror:
        return PatError(
            f"could not save {file}: {error.strerror}",
            f"Check {cache_folder()}, or set PAT_CACHE to another folder.",
        )
    reason = f"HTTP {status}" if status else str(error).partition("\n")[0] or type(error).__name__
    return PatError(
        f"could not download {file} from {repo}: {reason}",
        f"Check the network and run the command again to go on from here, or {_LOCAL}.",
    )
