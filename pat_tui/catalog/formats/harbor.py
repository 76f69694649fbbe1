"""Harbor: task.toml, instruction.md, environment/ and tests/test.sh, which writes a reward."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from pat_tui.catalog.formats.terms import (
    SPARE_SECONDS,
    Theirs,
    cannot_honour,
    docker_size,
    instruction_of,
    no_network,
    own_text,
    unprotected,
)
from pat_tui.catalog.gathering import gather, own_files, plain_files, require_inside
from pat_tui.catalog.reading import read_table, validated
from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import (
    ADAPTERS,
    OWN_PYTHON,
    Foreign,
    ImageRecipe,
    Task,
    TaskFile,
    image_name,
)
from pat_tui.domain.text import one_line
from pat_tui.domain.units import MIB

FORMAT = "Harbor"

_FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)
_DOWNLOAD = re.compile(
    r"\b(apt(-get)? .*\b(install|update)|apk add|(yum|dnf|conda|cargo|gem) install|git clone"
    r"|pip3? install|uv (add|sync|tool)|uvx|npm (install|ci)|(curl|wget) .*https?://)"
)
_OFFLINE = re.compile(r"--no-index|--offline|//(localhost|127\.0\.0\.1)\b")
_COMPOSE = ("docker-compose.yaml", "docker-compose.yml", "compose.yaml", "compose.yml")


class _Phase(Theirs):
    network_mode: str | None = None
    user: str | int | None = None
    env: Mapping[str, str] = {}


class _Environment(_Phase):
    docker_image: Annotated[str, AfterValidator(image_name)] | None = None
    allow_internet: bool | None = None
    os: str = "linux"
    cpus: float | None = None
    memory: str | None = None
    memory_mb: int | None = None
    storage: str | None = None
    storage_mb: int | None = None
    gpus: int | None = None
    workdir: str | None = None
    tpu: object = None
    mcp_servers: object = None
    skills_dir: object = None
    healthcheck: object = None


class _Verifier(_Phase):
    timeout_sec: float = 600.0
    environment_mode: str | None = None
    environment: _Environment | None = None
    collect: object = None


class _Artifact(Theirs):
    source: str


class _Package(Theirs):
    description: str = ""


_Named = BeforeValidator(lambda value: {"source": value} if isinstance(value, str) else value)


class _File(Theirs):
    task: _Package = _Package()
    environment: _Environment = _Environment()
    agent: _Phase = _Phase()
    verifier: _Verifier = _Verifier()
    artifacts: tuple[Annotated[_Artifact, _Named], ...] = ()
    steps: object = None


def holds_task(folder: Path) -> bool:
    parts = ("tests", "steps")
    return (folder / "task.toml").is_file() and any((folder / part).exists() for part in parts)


def load(folder: Path) -> Task:
    file = require_inside(folder / "task.toml", folder)
    config = validated(read_table(file, keep_case=True), _File, file)
    _refuse_what_is_not_offered(config, folder)
    _refuse_network(config, folder)
    environment, verifier = config.environment, config.verifier
    apart = verifier.environment_mode == "separate" or verifier.environment is not None
    theirs = verifier.environment or environment
    outputs = tuple(artifact.source for artifact in config.artifacts) if apart else ()
    variables = _variables({**theirs.env, **verifier.env}, file)
    options = {"timeout": verifier.timeout_sec, "variables": variables}
    options |= {"only": outputs} if apart else {}
    command = f"{OWN_PYTHON} {ADAPTERS}/in_image.py harbor {shlex.quote(json.dumps(options))}"
    table = {
        "name": folder.name[:100],
        "description": one_line(config.task.description, 200),
        "environment": _limits(environment),
        "submission": {"paths": ["."]},
        "verifier": {
            **_limits(theirs),
            "command": command,
            "timeout": verifier.timeout_sec + SPARE_SECONDS,
        },
    }
    image = _image(environment, folder / "environment", folder)
    if image is None:
        raise BadInput(
            f"{folder} has no environment/Dockerfile", "Add one, or docker_image in task.toml."
        )
    notes = (
        unprotected(FORMAT),
        "Agents have no network, can change only the image's working folder, and get a reward for "
        "each submission. A task that needs more cannot be solved here.",
    )
    return Task(
        validated(table, TaskFile, file),
        instruction_of(folder),
        folder,
        gather(plain_files(own_files(folder, "tests"), folder)),
        workspace=None,
        data=None,
        image=image,
        verifier_image=_image(verifier.environment, folder / "tests", folder) if apart else None,
        foreign=Foreign(
            FORMAT, notes, environment.workdir, _variables(environment.env, file), outputs
        ),
    )


def _image(environment: _Environment | None, context: Path, folder: Path) -> ImageRecipe | None:
    if environment and environment.docker_image:
        return ImageRecipe(environment.docker_image)
    if not require_inside(context / "Dockerfile", folder).is_file():
        return None
    files = own_files(context.resolve()) | {"Dockerfile": (context / "Dockerfile").resolve()}
    return ImageRecipe("Dockerfile", gather(files))


def _limits(environment: _Environment) -> dict[str, object]:
    def size(megabytes: int | None, text: str | None) -> object:
        return megabytes * MIB if megabytes else docker_size(text)

    return {
        "cpus": environment.cpus,
        "memory": size(environment.memory_mb, environment.memory),
        "disk": size(environment.storage_mb, environment.storage),
        "gpus": environment.gpus or 0,
        "processes": 1024,
    }


def _variables(given: Mapping[str, str], file: Path) -> dict[str, str]:
    """Harbor would take ${NAME} from the host. Here only its default counts."""
    variables = dict(given)
    for name, value in given.items():
        if found := _FROM_HOST.fullmatch(value):
            if found[2] is None:
                raise cannot_honour(
                    file,
                    f"{one_line(name, 60)} = {one_line(value, 60)}",
                    "A task never reads your environment. Write the value itself.",
                )
            variables[name] = found[2]
    return variables


def _phases(config: _File) -> Iterator[tuple[str, _Phase]]:
    yield from (("environment", config.environment), ("agent", config.agent))
    yield "verifier", config.verifier
    if config.verifier.environment:
        yield "verifier.environment", config.verifier.environment


def _refuse_what_is_not_offered(config: _File, folder: Path) -> None:
    file, fix = folder / "task.toml", "It runs one Linux container for each agent, in one step."
    if config.steps:
        raise cannot_honour(file, "[[steps]]", fix)
    for name, phase in _phases(config):
        for key in ("tpu", "mcp_servers", "skills_dir", "healthcheck", "collect"):
            if getattr(phase, key, None):
                raise cannot_honour(file, f"{key} in [{name}]", fix)
        if isinstance(phase, _Environment) and phase.os.lower() != "linux":
            raise cannot_honour(file, f"os = {one_line(phase.os, 40)}", fix)
        if phase.user not in (None, 0, "0", "root"):
            raise cannot_honour(file, f"user in [{name}]", "Its containers have only one user.")
    for compose in (folder / part / name for part in ("environment", "tests") for name in _COMPOSE):
        if compose.exists():
            raise cannot_honour(compose, "several containers", fix)


def _refuse_network(config: _File, folder: Path) -> None:
    file = folder / "task.toml"
    for name, phase in _phases(config):
        if phase.network_mode not in (None, "no-network"):
            fix = 'If the task works without one, write "no-network".'
            raise no_network(file, f"network_mode in [{name}]", fix)
        if isinstance(phase, _Environment) and phase.allow_internet:
            fix = "If the task works without one, write false."
            raise no_network(file, f"allow_internet in [{name}]", fix)
    # Such a script goes on when its download fails, and gives every submission a reward of 0.
    script = own_text(folder, "tests/test.sh").replace("\\\n", " ")
    for line in map(str.strip, script.splitlines()):
        if _DOWNLOAD.search(line[:2000]) and not (line.startswith("#") or _OFFLINE.search(line)):
            raise no_network(
                folder / "tests" / "test.sh",
                f"`{one_line(line, 80)}`",
                "Install that in environment/Dockerfile instead.",
            )
