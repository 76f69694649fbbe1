"""A model's weights on this machine: fetching them, and knowing exactly which they are."""

import hashlib
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.inference.model import Source
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.units import MIB
from pat_tui.host.folders import cache_entry, cache_folder, claim, sole_maker
from pat_tui.host.progress import say, step
from pat_tui.serving.weights.download import (
    NoSuchFile,
    cache_name,
    download,
    download_folder,
    find_download,
    named_by,
)
from pat_tui.serving.weights.gguf_header import read_header, shape_of, shard_names

_NOTE_VERSION = 2  # raise it when a shape is worked out differently, so that old notes lapse


@dataclass(frozen=True)
class Weights:
    path: Path  # of a split model, the first shard
    hash: str  # SHA-256 of the shards, joined in order
    size: int
    shape: ModelShape


def fetch(source: Source) -> Weights:
    """Uses the network only for what is not on this machine yet, or has been damaged here."""
    path = _obtain(source)
    if not path.is_relative_to(cache_folder()):
        return inspect(path)  # the user's own Hugging Face cache is theirs to mend
    seal = path.with_name(f"{path.name}.sha256")
    with suppress(BadInput):
        found = inspect(path)
        if not seal.exists() or seal.read_text() == found.hash:
            return _sealed(found, seal)
    if seal.exists():  # it was whole once, so fetching it again can help
        say(f"{path} is damaged, and is fetched again.")
        for file in (seal, *(path.parent / name for name in shard_names(path.name))):
            file.unlink(missing_ok=True)
    return _sealed(inspect(_obtain(source)), seal)


def _obtain(source: Source) -> Path:
    if source.file is not None:
        return download(source.repo, source.file, source.revision)
    target = _converted(source)
    if not target.exists():
        target.parent.mkdir(exist_ok=True)
        with sole_maker(target):
            if not target.exists():
                _convert(source, target)
    return target


def _sealed(found: Weights, seal: Path) -> Weights:
    if not seal.exists():
        with suppress(OSError):  # the cache may be read-only
            (draft := seal.with_suffix(f".{os.getpid()}")).write_text(found.hash)
            draft.replace(seal)
    return found


def is_fetched(source: Source) -> bool:
    if source.file is None:
        return _converted(source).exists()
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
    """Reads the whole model once, and after that only a note, until a file changes."""
    # Links are not resolved: in a Hugging Face cache, only the links have the shards' names.
    claim(path := path.expanduser().absolute())
    shards = [path.parent / name for name in shard_names(path.name)]
    stats = [_stat(shard, is_split=len(shards) > 1) for shard in shards]
    identity = (_NOTE_VERSION, shards, [(s.st_size, s.st_mtime_ns) for s in stats])
    note = cache_folder("weights") / f"{hashlib.sha256(repr(identity).encode()).hexdigest()}.json"
    notes = TypeAdapter(Weights)
    with suppress(OSError, ValueError):
        return notes.validate_json(note.read_bytes())

    size = sum(s.st_size for s in stats)
    try:
        headers = [read_header(shard) for shard in shards]
        shape = shape_of(headers[0], shards[0])
        weights = Weights(shards[0], _hash(shards, size), size, shape)
    except OSError as error:
        raise BadInput(
            f"cannot read {error.filename or path}: {error.strerror}",
            "Check the file's permissions and its disk.",
        ) from error
    with suppress(OSError, ValueError):  # a note only saves time; a torn one is made again
        note.write_bytes(notes.dump_json(weights))
    return weights


def change_in(path: Path, digest: str | None) -> str | None:
    """How the file is no longer the model with this hash. Slow only if it has been written to."""
    try:
        return f"{path} has changed" if digest and inspect(path).hash != digest else None
    except PatError as error:
        return error.cause
    except OSError:  # with pat's cache, which says nothing about the model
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


def _hash(shards: Sequence[Path], size: int) -> str:
    digest = hashlib.sha256()
    done = 0
    with step(f"Hashing {shards[0].name}") as show:
        for shard in shards:
            with shard.open("rb") as file:
                while chunk := file.read(16 * MIB):
                    digest.update(chunk)
                    done += len(chunk)
                    show(done / size)
    return digest.hexdigest()


def _converted(source: Source) -> Path:
    folder = cache_entry("models", cache_name(source.repo, source.revision))
    return folder / f"{source.repo.rpartition('/')[2]}-Q8_0.gguf"


def _convert(source: Source, target: Path) -> None:
    from pat_tui.serving.weights import convert

    files: dict[str, Path] = {}

    def get(*names: str) -> None:
        files.update({name: download(source.repo, name, source.revision) for name in names})

    get(*convert.DESCRIPTIONS)
    convert.require_convertible(source.repo, files)
    if not convert.has_template(files):
        get(convert.TEMPLATE)
    if not find_download(source.repo, convert.INDEX, source.revision):
        with suppress(NoSuchFile):
            get(convert.TENSORS)
    if convert.TENSORS not in files:
        get(convert.INDEX)
        get(*convert.tensor_files(source.repo, files[convert.INDEX]))
    convert.convert(source.repo, files, target)
    for name in files:  # only pat's own copies: the user's Hugging Face cache is theirs
        (download_folder(source.repo, source.revision) / name).unlink(missing_ok=True)
