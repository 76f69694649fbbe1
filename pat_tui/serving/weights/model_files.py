"""A model's weights on this machine: fetching them, and finding their hash, size and shape."""

import hashlib
import os
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.inference.model import Source
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.host.folders import cache_entry, cache_folder, claim, creation_lock
from pat_tui.host.progress import say
from pat_tui.serving.weights.download import (
    cache_name,
    download,
    find_download,
    named_by,
    sha256_of,
)
from pat_tui.serving.weights.gguf_header import read_header, shape_of, shard_names

_RECORD_VERSION = 2  # raise it when a shape is worked out differently, to outdate old records


@dataclass(frozen=True)
class Weights:
    path: Path  # of a split model, the first shard
    hash: str  # SHA-256 of the shards, joined in order
    size: int
    shape: ModelShape


def fetch(source: Source) -> Weights:
    """The weights, downloaded or converted only if they are missing here or have been damaged."""
    path = _obtain(source)
    if not path.is_relative_to(cache_folder()):
        return inspect(path)  # pat deletes nothing in the user's Hugging Face cache
    checksum = path.with_name(f"{path.name}.sha256")
    with suppress(BadInput):
        found = inspect(path)
        if not checksum.exists() or checksum.read_text() == found.hash:
            return _with_checksum(found, checksum)
    if checksum.exists():  # it was whole once, so fetching it again can help
        say(f"{path} is damaged, and is fetched again.")
        for file in (checksum, *(path.parent / name for name in shard_names(path.name))):
            file.unlink(missing_ok=True)
    return _with_checksum(inspect(_obtain(source)), checksum)


def _obtain(source: Source) -> Path:
    if source.file is not None:
        return download(source.repo, source.file, source.revision)
    target = _converted_path(source)
    if not target.exists():
        from pat_tui.serving.weights.convert import convert  # slow to import

        target.parent.mkdir(exist_ok=True)
        with creation_lock(target):
            if not target.exists():
                convert(source, target)
    return target


def _with_checksum(found: Weights, checksum: Path) -> Weights:
    """Records the hash beside the weights, so that later damage can be noticed."""
    if not checksum.exists():
        with suppress(OSError):  # the cache may be read-only
            (draft := checksum.with_suffix(f".{os.getpid()}")).write_text(found.hash)
            draft.replace(checksum)
    return found


def is_fetched(source: Source) -> bool:
    if source.file is None:
        return _converted_path(source).exists()
    return find_download(source.repo, source.file, source.revision) is not None


def source_of(path: Path) -> Source | None:
    """Where weights in pat's cache came from, even if they have been deleted since."""
    match path.relative_to(cache_folder()).parts if path.is_relative_to(cache_folder()) else ():
        case ["models" | "downloads" as folder, name, *file] if file and (named := named_by(name)):
            repo, revision = named
            converted = folder == "models"
            return Source(repo=repo, revision=revision, file=None if converted else "/".join(file))
    return None


def inspect(path: Path) -> Weights:
    """Hashes a model's files. The result is cached until one of them changes."""
    # Links are not resolved: in a Hugging Face cache, only the links have the shards' names.
    claim(path := path.expanduser().absolute())
    shards = [path.parent / name for name in shard_names(path.name)]
    stats = [_stat(shard, is_split=len(shards) > 1) for shard in shards]
    identity = (_RECORD_VERSION, shards, [(s.st_size, s.st_mtime_ns) for s in stats])
    record = cache_folder("weights") / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.json"
    adapter = TypeAdapter(Weights)
    with suppress(OSError, ValueError):
        return adapter.validate_json(record.read_bytes())

    try:
        headers = [read_header(shard) for shard in shards]
        shape = shape_of(headers[0], shards[0])
        digest = sha256_of(shards, shards[0].name)
        weights = Weights(shards[0], digest, sum(s.st_size for s in stats), shape)
    except OSError as error:
        raise BadInput(
            f"cannot read {error.filename or path}: {error.strerror}",
            "Check the file's permissions and its disk.",
        ) from error
    with suppress(OSError, ValueError):  # a record only saves time, and a damaged one is made again
        record.write_bytes(adapter.dump_json(weights))
    return weights


def change_in(path: Path, digest: str | None) -> str | None:
    """Why the file is no longer the model with this hash, or None if it still is."""
    try:
        return f"{path} has changed" if digest and inspect(path).hash != digest else None
    except PatError as error:
        return error.cause
    except OSError:  # from pat's cache, which says nothing about the model
        return None


def _stat(path: Path, *, is_split: bool) -> os.stat_result:
    fix = (
        "Put every shard of the split model in one folder."
        if is_split
        else "Give --model a preset's name, or the path of a GGUF file."
    )
    try:
        found = path.stat()
    except FileNotFoundError as error:
        raise BadInput(f"{path} does not exist", fix) from error
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}", fix) from error
    if not stat.S_ISREG(found.st_mode):
        raise BadInput(f"{path} is not a file", fix)
    return found


def _converted_path(source: Source) -> Path:
    folder = cache_entry("models", cache_name(source.repo, source.revision))
    return folder / f"{source.repo.rpartition('/')[2]}-Q8_0.gguf"
