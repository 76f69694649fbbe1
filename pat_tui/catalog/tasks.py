"""Finding, loading and fingerprinting tasks."""

import hashlib
import os
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from pat_tui.catalog.formats import load_foreign
from pat_tui.catalog.gathering import gather, is_stray, own_files, require_copyable, require_inside
from pat_tui.catalog.reading import read_instruction, read_settings, read_text
from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.task import HOST_IMAGE, EnvironmentTable, ImageRecipe, Task, TaskFile
from pat_tui.domain.units import format_size
from pat_tui.host.folders import bundled_folder

_PARTS = ("task.toml", "instruction.md", "verifier", "workspace", "data")

STARTER_TASK = "prime-sums"


def bundled_tasks() -> list[Task]:
    return [_load(folder) for folder in _bundled_folders().values()]


def load_task(name: str, *, gpu: bool = False) -> Task:
    """The task at the path `name`, or the bundled task of that name.

    With `gpu`, one whose format does not say what it needs is given a GPU.
    """
    path = Path(os.path.expanduser(name))  # Path's own method fails on an unknown user
    bundled = _bundled_folders()
    with _readable(path):
        if path.name == "task.toml" and path.is_file():
            path = path.parent
        elif name.lower() in bundled and not (path / "task.toml").exists():
            return _load(bundled[name.lower()])
        if name and (task := load_foreign(Path(os.path.realpath(path)), gpu=gpu)):
            return task
        if name and path.is_dir():
            return _load(path)
    raise BadInput(
        f"{name} is neither a bundled task nor a folder",
        f"{suggest(name, bundled)} Or give a task's folder, or a KernelBench problem's file.",
    )


def task_hash(task: Task) -> str:
    """SHA-256 of all that defines the task. Data files, which may be huge, count by size."""
    digest = hashlib.sha256()
    settings = task.settings.model_dump_json(exclude_defaults=True)
    digest.update(f"{settings}\0{task.instruction}\0".encode())
    for recipe in filter(None, (task.image, task.verifier_image)):
        digest.update(f"image\0{recipe.identity}\0".encode())
    if foreign := task.foreign:
        digest.update(ascii((foreign.workdir, sorted(foreign.variables.items()))).encode())
    with _readable(task.folder):
        for part, folder in (("workspace", task.workspace), ("verifier", task.verifier)):
            for name, path in _files(folder):
                digest.update(os.fsencode(f"{part}/{name}\0") + _content(path))
                if part == "verifier" and path.is_dir():  # a link, which the judge's copy follows
                    for inner, file in _files(path.resolve()):
                        digest.update(os.fsencode(f"{part}/{name}/{inner}\0") + _content(file))
        for name, path in _files(task.data):
            size = path.stat().st_size if path.is_file() else None
            digest.update(os.fsencode(f"data/{name}\0{size}\0"))
    return digest.hexdigest()


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"cannot read {error.filename or path}: {error.strerror}",
            "Check its name and its permissions.",
        ) from None


def _bundled_folders() -> dict[str, Path]:
    files = sorted((bundled_folder() / "tasks").glob("*/task.toml"))
    return {file.parent.name: file.parent for file in files}


def _load(folder: Path) -> Task:
    folder = folder.resolve()
    _refuse_misnamed(folder)
    settings = read_settings(folder / "task.toml", TaskFile, default_name=folder.name)
    instruction = read_instruction(folder / "instruction.md")
    beside = folder.parent.parent / "verifiers" / folder.name
    verifier = _part(folder / "verifier") or (folder.parent.name == "tasks" and _part(beside))
    if not verifier:
        raise BadInput(
            f"{folder} has no verifier/ folder", "Put the verifier's files in it (docs/tasks.md)."
        )
    workspace, data = _part(folder / "workspace"), _part(folder / "data")
    for visible in filter(None, (workspace, data)):
        if verifier.is_relative_to(visible):
            raise BadInput(
                f"agents could read the verifier, which lies inside {visible}",
                "Keep verifier/ apart from workspace/ and data/.",
            )
    require_copyable(verifier, follow_links=True)
    if workspace and require_copyable(workspace) > (disk := settings.agent_resources.disk):
        raise BadInput(
            f"{workspace} is larger than the {format_size(disk)} of disk that an agent has",
            "Move large files to data/, or raise disk under [environment].",
        )
    image = _recipe(settings.environment, folder, (verifier, data))
    return Task(settings, instruction, folder, verifier, workspace, data, image)


def _refuse_misnamed(folder: Path) -> None:
    """An optional part such as Workspace/ would otherwise be left out without a word."""
    names = sorted(os.listdir(folder))
    for part in _PARTS:
        stem, suffix = os.path.splitext(part)
        slips = (part, f"{stem}s{suffix}", f"{part}.txt") if suffix else (part,)
        found = [name for name in names if name.lower() in slips]
        if found and not (folder / part).exists() and part not in found:
            raise BadInput(f"{folder} has no {part}", f"Rename {found[0]} to {part}.")


def _recipe(
    table: EnvironmentTable, folder: Path, secrets: Container[Path | None]
) -> ImageRecipe | None:
    """A build sees the files beside its containerfile, but never the verifier or the data."""
    if table.containerfile is None:
        return None if table.image == HOST_IMAGE else ImageRecipe(table.image)
    file = folder / table.containerfile
    read_text(file)
    if require_inside(file, folder).resolve().is_relative_to(folder / "verifier"):
        raise BadInput(f"agents would see the files beside {file}", "Move it out of verifier/.")
    hidden = {*_PARTS, ".git"} - {"workspace"} if file.parent == folder else set()
    home = file.parent.resolve()  # the secrets may be links to folders here
    files = own_files(home, skip=lambda name: name in hidden or home / name in secrets)
    return ImageRecipe(file.name, gather(files | {file.name: file.resolve()}))


def _part(path: Path) -> Path | None:
    if path.is_dir():
        return path.resolve()
    if os.path.lexists(path):
        raise BadInput(f"{path} is not a folder", "Make it a folder, or a link to one.")
    return None


def _files(folder: Path | None) -> Iterator[tuple[Path, Path]]:
    if folder:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            stray = "__pycache__" in name.parts or is_stray(path)
            if (path.is_symlink() or path.is_file()) and not stray:
                yield name, path


def _content(path: Path) -> bytes:
    if not path.is_file():
        return os.fsencode(os.readlink(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
