"""A task: the tables of task.toml, and where its files are."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pat_tui.domain.settings import Seconds, Settings, Size, from_text
from pat_tui.domain.shell import Resources
from pat_tui.domain.units import MIB
from pat_tui.domain.verdict import Direction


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
    gpus: Annotated[int, Field(ge=0)] = 0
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
    image: str = "host"
    containerfile: str | None = None


class SubmissionTable(_Limits):
    paths: Annotated[
        tuple[Annotated[str, AfterValidator(_inside_workspace)], ...],
        Field(min_length=1),
        _OneOrMany,
    ]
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

    @property
    def gpus(self) -> int:
        """How many GPUs the model must leave to the task."""
        return max(self.environment.gpus, self.submission.gpus, self.verifier.gpus)

    @property
    def agent_resources(self) -> Resources:
        return self.environment.over(Resources())


@dataclass(frozen=True)
class Task:
    settings: TaskFile
    instruction: str
    folder: Path
    verifier: Path
    workspace: Path | None
    data: Path | None
