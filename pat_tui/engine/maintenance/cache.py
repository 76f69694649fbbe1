"""What takes up pat's cache, and deleting what nobody is using."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.host.cache_locks import is_claimed, seized
from pat_tui.host.folders import cache_folder, remove_tree
from pat_tui.sandbox.task_image import RECEIPT, MadeImage, made_image, remove_image
from pat_tui.serving.weights.download import named_by

_DIGEST = "[0-9a-f]{16}"
_MODEL = r"[\w.-]+--[\w.-]+@[\w.%~-]+?"
_PRIVATE = "pat-[0-9a-f]{10}"
# Each folder's kind, and the names that pat gives there. PAT_CACHE may be a folder in which the
# user keeps models/ or tasks/ of their own, so nothing else counts.
_FOLDERS = {
    "engine": ("engine", r"[\d.]+-(?:cpu|cuda|cuda[\d.]+-sm[\d_]+)"),
    "models": ("models", _MODEL),
    "downloads": ("models", _MODEL),
    "packages": ("packages", _DIGEST),
    "conda": ("packages", _DIGEST),
    "images": ("images", _DIGEST),
    "tasks": ("scratch", "[0-9a-f]{24}"),
    "kits": ("scratch", _DIGEST),
    "parked": ("scratch", _PRIVATE),
    "scratch": ("scratch", _PRIVATE),
}
_DOOMED = ".deleted"
_COMPANIONS = rf"(?:\.(?:lock|part|work|log|deleted)|{re.escape(RECEIPT)})*"
_SCRATCH = {
    "tasks": "gathered task folders",
    "kits": "Python for task images",
    "parked": "parked contexts",
    "scratch": "verifiers' files",
}


@dataclass(frozen=True)
class Cached:
    """One thing, with its drafts, logs and locks. `size` counts its `image` in Podman's storage."""

    kind: str
    name: str
    about: str
    size: int
    in_use: bool
    paths: Sequence[Path]
    image: MadeImage | None


def cached() -> Iterator[Cached]:
    found: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for folder, (kind, pattern) in _FOLDERS.items():
        for path in sorted((cache_folder() / folder).glob("*")):
            if match := re.fullmatch(f"({pattern}){_COMPANIONS}", path.name):
                found[kind, match[1]].append(path)
    for (kind, name), paths in found.items():
        if not any(map(_has_content, paths)):
            continue
        image = made_image(paths[0].with_name(name + RECEIPT))
        about = f"{image.name}, in Podman's storage" if image else _about(paths[0].parent, name)
        size = disk_use(*paths) + (image.size if image else 0)
        in_use = any(is_claimed(cache_folder(), each) for each in _names(name, image))
        yield Cached(kind, name, about, size, in_use, paths, image)


def delete(thing: Cached) -> bool:
    """False if something is using it, which may have begun since it was listed."""
    with ExitStack() as stack:
        names = _names(thing.name, thing.image)
        alone = all(stack.enter_context(seized(cache_folder(), name)) for name in names)
        if not alone or (thing.image and not remove_image(thing.image)):
            return False
        for path in filter(os.path.lexists, thing.paths):
            doomed = path.with_name(thing.name + _DOOMED)
            if path != doomed:  # half of a folder must never pass for the whole
                remove_tree(doomed)
                path.rename(doomed)
            remove_tree(doomed)
            if os.path.lexists(doomed):
                raise PatError(f"could not delete {doomed}", "Check who owns the files in it.")
    return True


def disk_use(*paths: Path) -> int:
    """du follows no link, and copes with any depth and with files that come and go."""
    command = ["du", "--summarize", "--total", "--null", "--block-size=1", "--", *map(str, paths)]
    lines = subprocess.run(command, capture_output=True, check=False).stdout.split(b"\0")
    return int(lines[-2].split()[0])


def _names(name: str, image: MadeImage | None) -> set[str]:
    """Another task may know the same image by another name, but unpacks it under its id."""
    return {name, image.id[:16]} if image else {name}


def _has_content(path: Path) -> bool:
    """Merely looking for a thing can leave an empty folder or a lock."""
    try:
        return any(path.iterdir()) if path.is_dir() else path.suffix not in (".lock", ".log")
    except OSError:
        return False  # another user's, or just gone


def _about(folder: Path, name: str) -> str:
    match folder.name:
        case "engine":
            return f"llama-server {name}"
        case "models" | "downloads":
            return (named_by(name) or [name])[0]
        case "packages":
            asked = sorted((folder / name).glob("*.dist-info/REQUESTED"))
            return f"pip: {', '.join(p.parent.name.split('-')[0] for p in asked) or 'unfinished'}"
        case "conda":
            records = (folder / name).glob("conda-meta/*.json")
            largest = max(records, key=lambda record: record.stat().st_size, default=None)
            return f"conda: {largest.stem.rsplit('-', 2)[0]} and more" if largest else "conda"
        case "images":
            return f"{name[:12]}, unpacked" if (folder / name).is_dir() else "leftovers"
    return _SCRATCH[folder.name]
