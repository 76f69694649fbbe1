"""EdgeBench: task.toml, and Dockerfiles in environment/ and judge/ on a base of the benchmark's."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from pydantic import Field

from pat_tui.catalog.formats.terms import (
    SPARE_SECONDS,
    Theirs,
    cannot_honour,
    docker_size,
    instruction_of,
    no_network,
    unprotected,
)
from pat_tui.catalog.gathering import gather, own_files, require_inside
from pat_tui.catalog.reading import read_table, validated
from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import ADAPTERS, OWN_PYTHON, Foreign, ImageRecipe, Task, TaskFile
from pat_tui.domain.text import one_line

FORMAT = "EdgeBench"

# For a team with no valid submission, in a minimizing task that names no baseline.
_WORST = 1e30


class _Container(Theirs):
    internet: bool = False
    cpus: float | None = None
    memory: str | None = None

    @property
    def limits(self) -> dict[str, object]:
        return {"cpus": self.cpus, "memory": docker_size(self.memory), "processes": 4096}

    @property
    def variables(self) -> dict[str, str]:
        given = {"SFORGE_CPUS": self.cpus and f"{self.cpus:g}", "SFORGE_MEMORY": self.memory}
        return {name: value for name, value in given.items() if value}


class _Environment(_Container):
    base: Annotated[str, Field(pattern=r"^\w[\w.+-]*$")] | None = None
    cwd: str


class _Judge(_Container):
    cmd: str
    timeout_sec: float = 600.0


class _Submission(Theirs):
    paths: tuple[str, ...] = (".",)
    exclude: tuple[str, ...] = ()


class _Rescale(Theirs):
    baseline: float = _WORST


class _Score(Theirs):
    direction: str = "maximize"
    rescale: _Rescale = _Rescale()


class _Blob(Theirs):
    path: str


class _File(Theirs):
    description: str = ""
    environment: _Environment
    submission: _Submission = _Submission()
    judge: _Judge
    score: _Score = _Score()
    blobs: tuple[_Blob, ...] = ()


def holds_task(folder: Path) -> bool:
    return (folder / "task.toml").is_file() and (folder / "judge" / "Dockerfile").exists()


def load(folder: Path) -> Task:
    file = require_inside(folder / "task.toml", folder)
    if "game" in (given := read_table(file)):
        raise cannot_honour(file, "[game]", "A game needs a server beside the agent's container.")
    config = validated(given, _File, file)
    _refuse(config, file)
    environment, judge = config.environment, config.judge
    options = {"timeout": judge.timeout_sec, "variables": judge.variables, "command": judge.cmd}
    command = f"{OWN_PYTHON} {ADAPTERS}/in_image.py edgebench {shlex.quote(json.dumps(options))}"
    minimizing = config.score.direction.lower().startswith("min")
    failure = config.score.rescale.baseline if minimizing else None
    table = {
        "name": folder.name[:100],
        "description": one_line(config.description, 200),
        "environment": {**environment.limits, "disk": "16GiB"},
        "submission": config.submission.model_dump(),
        "verifier": {
            **judge.limits,
            "command": command,
            "timeout": judge.timeout_sec + SPARE_SECONDS,
        },
        "score": {"direction": config.score.direction, "failure_score": failure},
    }
    notes = [unprotected(FORMAT), f"Agents can change only {environment.cwd}. Scores are raw."]
    if minimizing:
        notes.append(f"In statistics, a team with no valid submission scores {failure:g}.")
    base = _base(environment.base, folder)
    return Task(
        validated(table, TaskFile, file),
        instruction_of(folder),
        folder,
        gather({}),
        workspace=None,
        data=None,
        image=_recipe(folder, ["environment"], base),
        verifier_image=_recipe(folder, ["environment", "judge"], base),
        foreign=Foreign(FORMAT, tuple(notes), environment.cwd, environment.variables),
    )


def _refuse(config: _File, file: Path) -> None:
    for name, container in (("environment", config.environment), ("judge", config.judge)):
        if container.internet:
            fix = "If the task works without one, write false."
            raise no_network(file, f"internet in [{name}]", fix)
    for blob in config.blobs:
        if "\0" in blob.path or not (file.parent / blob.path).is_file():
            raise BadInput(
                f"{file}: the blob {one_line(blob.path, 200)} is missing",
                "Download it to that path, as `sforge build` does.",
            )


def _recipe(folder: Path, parts: list[str], base: ImageRecipe | None) -> ImageRecipe:
    """The last part has the Dockerfile, and the build sees only the `parts`."""
    name = f"{parts[-1]}/Dockerfile"
    if not require_inside(folder / name, folder).is_file():
        raise BadInput(f"{folder / name} is missing", "Give the whole of the task's folder.")
    files = {key: path for part in parts for key, path in own_files(folder, part).items()}
    return ImageRecipe(name, gather(files | {name: (folder / name).resolve()}), base)


def _base(name: str | None, folder: Path) -> ImageRecipe | None:
    if name is None:
        return None
    base = folder.parent.parent / "bases" / name
    if not (base / "Dockerfile").is_file():
        raise BadInput(
            f"{folder.name} is built on {base / 'Dockerfile'}, which is missing",
            "Keep the task in its benchmark, whose tasks/ lies beside bases/.",
        )
    file = require_inside(base / "Dockerfile", folder.parent.parent).resolve()
    return ImageRecipe("Dockerfile", gather(own_files(base.resolve()) | {"Dockerfile": file}))
