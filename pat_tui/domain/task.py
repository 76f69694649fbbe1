"""A task: the tables of task.toml, and where its files are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pat_tui.domain.settings import Seconds, Settings, Size, from_text
from pat_tui.domain.shell import Resources
from pat_tui.domain.units import MIB
from pat_tui.domain.verdict import Direction

HOST_IMAGE = "host"

# pat's own programs, in every container.
KIT = "/opt/pat"
OWN_PYTHON = f"{KIT}/own-python"  # has only the standard library, but works in any image
ADAPTERS = f"{KIT}/adapters"


def _inside_workspace(text: str) -> str:
    path = PurePosixPath(text)
    if not text or "\0" in text or path.is_absolute() or ".." in path.parts:
        raise ValueError(f'{text!r} is not a path inside the workspace, such as "solution.py"')
    if "*" in text:
        raise ValueError(f"{text!r} is a pattern; name the file, or the folder that holds it")
    return str(path)


def _package(text: str) -> str:
    if not text[:1].isalnum() or any(mark in text for mark in "@/\\\n\0"):
        raise ValueError(f'{text!r} is not a package name, such as "scipy" or "scipy==1.14"')
    return text


def image_name(text: str) -> str:
    # Podman reads a name such as dir:/etc or oci-archive:x.tar as a path on the host.
    transport = r"(dir|oci|tarball|sif|containers-storage|docker-daemon|\w+-archive):"
    if not re.fullmatch(r"[a-z0-9][\w.:/@-]{0,300}", text) or re.match(transport, text):
        raise ValueError(f'{text!r} is not the name of an image, such as "ubuntu:24.04"')
    return text


def _inside_task(text: str) -> str:
    path = PurePosixPath(text)
    if not path.parts or "\0" in text or path.is_absolute() or ".." in path.parts:
        raise ValueError(f'{text!r} is not a path inside the task, such as "Containerfile"')
    return str(path)


def _command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError('should be a shell command, such as "python3 verify.py"')
    return text.strip()


def _enough_memory(size: int) -> int:
    if size < 64 * MIB:
        raise ValueError('a container needs at least "64MiB"')
    return size


_OneOrMany = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Keyword = from_text(lambda text: text.strip().lower().replace("mise", "mize"))
_Command = Annotated[str, AfterValidator(_command)]


class _Limits(Settings):
    memory: Annotated[Size, AfterValidator(_enough_memory)] | None = None
    cpus: Annotated[float, Field(ge=0.01, le=4096)] | None = None
    gpus: Annotated[int, Field(ge=0, le=64)] | None = None
    disk: Size | None = None
    processes: Annotated[int, Field(ge=16, le=32768)] | None = None

    def over(self, base: Resources) -> Resources:
        return Resources(
            self.memory or base.memory,
            self.cpus or base.cpus,
            self.disk or base.disk,
            self.processes or base.processes,
        )


class EnvironmentTable(_Limits):
    pip: Annotated[tuple[Annotated[str, AfterValidator(_package)], ...], _OneOrMany] = ()
    conda: Annotated[tuple[Annotated[str, AfterValidator(_package)], ...], _OneOrMany] = ()
    image: Annotated[str, AfterValidator(image_name)] = HOST_IMAGE
    containerfile: Annotated[str, AfterValidator(_inside_task)] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.image != HOST_IMAGE and self.containerfile:
            raise ValueError("give image or containerfile, not both")
        if (self.image != HOST_IMAGE or self.containerfile) and (self.pip or self.conda):
            raise ValueError("pip and conda are for the host image; install in a containerfile")
        return self


class SubmissionTable(_Limits):
    paths: Annotated[
        tuple[Annotated[str, AfterValidator(_inside_workspace)], ...],
        Field(min_length=1),
        _OneOrMany,
    ]
    exclude: Annotated[tuple[str, ...], _OneOrMany] = ()
    run: _Command | None = None
    timeout: Seconds = 60.0


class VerifierTable(_Limits):
    command: _Command
    timeout: Seconds = 60.0
    when: Annotated[Literal["submit", "deadline"], _Keyword] = "submit"
    exclusive: bool = False
    runner: bool = False


class ScoreTable(Settings):
    direction: Annotated[Direction, _Keyword] = Direction.MAXIMIZE
    failure_score: float | None = None

    @model_validator(mode="after")
    def _minimizing_needs_a_failure_score(self) -> Self:
        if self.direction is Direction.MINIMIZE and self.failure_score is None:
            raise ValueError(
                "minimizing needs failure_score, the score of a team with no valid submission"
            )
        return self


class TaskFile(Settings):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    description: str = ""
    environment: EnvironmentTable = EnvironmentTable()
    submission: SubmissionTable
    verifier: VerifierTable
    score: ScoreTable = ScoreTable()

    def gpus_of(self, table: _Limits) -> int:
        return (self.environment.gpus or 0) if table.gpus is None else table.gpus

    @property
    def agent_gpus(self) -> int:
        return self.gpus_of(self.environment)

    @property
    def judging_gpus(self) -> int:
        """One verdict's containers share their GPUs."""
        return max(self.gpus_of(self.submission), self.gpus_of(self.verifier))

    @property
    def gpus(self) -> int:
        """The fewest GPUs that the model must leave to the task."""
        return max(self.agent_gpus, self.judging_gpus)

    @property
    def without_agents(self) -> "TaskFile":
        """As far as GPUs go."""
        counts = {
            "environment": 0,
            "submission": self.gpus_of(self.submission),
            "verifier": self.gpus_of(self.verifier),
        }
        return self.model_copy(
            update={k: getattr(self, k).model_copy(update={"gpus": n}) for k, n in counts.items()}
        )

    @property
    def agent_resources(self) -> Resources:
        return self.environment.over(Resources())


@dataclass(frozen=True)
class ImageRecipe:
    """The image `name`; or with a `context`, the one that the file `name` in that folder builds.

    A context is named for its contents. `base` is built first, and passed as BASE_IMAGE.
    """

    name: str
    context: Path | None = None
    base: "ImageRecipe | None" = None

    @property
    def identity(self) -> str:
        """The same on every machine."""
        context = self.context.name if self.context else ""
        return f"{self.name}\0{context}\0{self.base.identity if self.base else ''}"


@dataclass(frozen=True)
class Foreign:
    """What another project's format adds. `notes` say where pat's way differs from its own.

    With an image, the workspace starts as the image's `workdir`, by default its own, and stays at
    that path. `outputs` are the paths that its verifier needs, which must lie there.
    """

    format: str
    notes: tuple[str, ...]
    workdir: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Task:
    """`folder` is what the user named. With no `verifier_image`, all containers use `image`."""

    settings: TaskFile
    instruction: str
    folder: Path
    verifier: Path
    workspace: Path | None
    data: Path | None
    image: ImageRecipe | None = None
    verifier_image: ImageRecipe | None = None
    foreign: Foreign | None = None
