"""Downloading from Hugging Face, in a way that resumes after an interruption.

hf_hub_download deletes its temporary file on failure, so a model of 19 GB would start again from
nothing. pat keeps the partial file, and asks for the rest through the library's HTTP client. The
library is slow to import, so each function imports what it needs.
"""

import hashlib
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from logging import ERROR
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import MIB, format_size
from pat_tui.host.folders import cache_entry, cache_folder, creation_lock
from pat_tui.host.progress import step
from pat_tui.serving.weights.gguf_header import shard_names

_USE_LOCAL = "give --model a local FILE.gguf"


class NoSuchFile(BadInput):
    """The repository exists, but has no file of that name."""


def download(repo: str, file: str, revision: str) -> Path:
    """Returns the local file. For a split GGUF, that is the first shard, beside the others."""
    if found := find_download(repo, file, revision):
        return found
    folder = download_folder(repo, revision)
    names = shard_names(file)
    for name in names:
        target = folder / name
        with _explained(repo, name, revision):
            target.parent.mkdir(parents=True, exist_ok=True)
            with creation_lock(target):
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


def _download(repo: str, file: str, revision: str, target: Path) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, logging

    logging.set_verbosity(ERROR)  # it would print a warning at every retry
    url = hf_hub_url(repo, file, revision=revision)
    remote = get_hf_file_metadata(url)
    if not remote.etag or remote.size is None:
        raise PatError(
            f"the answer for {file} in {repo} does not come from a Hugging Face hub",
            f"Check HF_ENDPOINT and any proxy, or {_USE_LOCAL}.",
        )
    part = _partial_file(target, remote.etag, remote.size)
    have, free = part.stat().st_size, shutil.disk_usage(target.parent).free
    if remote.size - have > free:
        raise PatError(
            f"downloading {target.name} needs {format_size(remote.size - have)}, "
            f"but {target.parent} has {format_size(free)} free",
            "Make room there, or set PAT_CACHE to a folder on a larger disk.",
        )
    verb = "Resuming" if have else "Downloading"
    with step(f"{verb} {target.name} ({format_size(remote.size)})") as show:
        while have < remote.size and (grown := _transfer(url, part, remote.size, show)) > have:
            have = grown
    has_checksum = re.fullmatch("[0-9a-f]{64}", remote.etag)  # only large files' ETags are SHA-256
    if have != remote.size or (has_checksum and sha256_of([part], file) != remote.etag):
        part.unlink()
        raise PatError(
            f"{file} from {repo} does not match its checksum",
            "The damaged copy is deleted. Run the command again to download it afresh.",
        )
    part.replace(target)


def _transfer(url: str, part: Path, size: int, show: Callable[[float], None]) -> int:
    """Appends to `part` until the connection ends. Returns the file's new size."""
    from huggingface_hub import constants, hf_raise_for_status
    from huggingface_hub.utils import (  # type: ignore[attr-defined]  # its __all__ is computed
        build_hf_headers,
        http_stream_backoff,
        httpx,
    )

    start = part.stat().st_size
    # The client drops the token when it follows a redirect to another host.
    headers = build_hf_headers(headers={"Accept-Encoding": "identity"})
    if start:
        headers["Range"] = f"bytes={start}-"
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    try:
        with http_stream_backoff("GET", url, headers=headers, timeout=timeout) as response:
            hf_raise_for_status(response)
            with part.open("ab" if response.status_code == 206 else "wb") as output:
                for chunk in response.iter_bytes():
                    output.write(chunk)
                    show(output.tell() / size)
    except httpx.TransportError:
        if part.stat().st_size <= start:  # a broken connection is retried while it makes progress
            raise
    return part.stat().st_size


def sha256_of(files: Sequence[Path], name: str) -> str:
    """The hash of the files joined in order. Progress is shown under `name`."""
    digest, done, size = hashlib.sha256(), 0, sum(file.stat().st_size for file in files)
    with step(f"Hashing {name}") as show:
        for file in files:
            with file.open("rb") as content:
                while chunk := content.read(16 * MIB):
                    digest.update(chunk)
                    done += len(chunk)
                    show(done / size)
    return digest.hexdigest()


def _partial_file(target: Path, etag: str, size: int) -> Path:
    """Named for the ETag, so that a file that changed upstream is not joined to the old part."""
    key = hashlib.sha256(etag.encode()).hexdigest()[:16]
    part = target.with_name(f"{target.name}.{key}.part")
    for other in target.parent.glob("*.part"):
        is_same_file = other.name.rsplit(".", 2)[0] == target.name
        if is_same_file and (other != part or other.stat().st_size > size):
            other.unlink()
    part.touch()
    return part


@contextmanager
def _explained(repo: str, file: str, revision: str) -> Iterator[None]:
    """Turns a failure of the network, the hub or the disk into a PatError with a fix."""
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
    if type(error) is errors.RepositoryNotFoundError:  # and not its subclass for a gated one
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
            f"If the model is gated, accept its terms and set HF_TOKEN. Or {_USE_LOCAL}.",
        )
    if isinstance(error, errors.OfflineModeIsEnabled):
        return PatError(
            f"{file} from {repo} is not on this machine, and HF_HUB_OFFLINE is set",
            f"Unset it, or {_USE_LOCAL}.",
        )
    if isinstance(error, OSError) and error.strerror:
        return PatError(
            f"could not save {file}: {error.strerror}",
            f"Check {cache_folder()}, or set PAT_CACHE to another folder.",
        )
    reason = f"HTTP {status}" if status else str(error).partition("\n")[0] or type(error).__name__
    return PatError(
        f"could not download {file} from {repo}: {reason}",
        f"Check the network and run the command again to go on from here, or {_USE_LOCAL}.",
    )
