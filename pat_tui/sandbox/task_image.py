"""A task's own image: pulled or built, then unpacked once for all its containers to share.

Unpacked, every file belongs to the containers' one user, and a container costs the same under any
storage driver. Podman's vfs driver would copy the whole image for each.
"""

import hashlib
import json
import os
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field, TypeAdapter

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.task import ImageRecipe
from pat_tui.domain.units import MIB
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.child_process import log_tail
from pat_tui.host.folders import cache_entry, claim, sole_maker
from pat_tui.host.install import packages
from pat_tui.host.progress import step
from pat_tui.sandbox.container_spec import NOBODY
from pat_tui.sandbox.service import configuration

REPOSITORY = "localhost/pat-task"
RECEIPT = ".receipt"

_SMALL_HOME = 16 * MIB
_MOST_LINKS = 40
_TUNNEL = "/dev/net/tun"
_FROM = re.compile(r"(?m)^ *FROM +(?:--\S+ +)*(\w[\w.:/@-]*)(?: +(?i:as) +(\S+))?\s*$")
_UNPACK = """
set -o pipefail
container=$(podman create --pull never --image-volume ignore --network none "$1" none) || exit
trap 'podman rm -f "$container" >/dev/null' EXIT
podman export "$container" | tar -x -C "$2" --no-same-owner --anchored --exclude 'dev/*' &&
  chmod -R u+rwX,a-s "$2" && find "$2" '(' -type b -o -type c ')' -delete &&
  if [ "$UID" = 0 ]; then chown -hR "$3:$3" "$2"; fi
"""


class _Config(BaseModel):
    variables: list[str] | None = Field(None, alias="Env")
    workdir: str = Field("", alias="WorkingDir")
    user: str = Field("", alias="User")


class _Inspection(BaseModel):
    id: str = Field(alias="Id")
    size: int = Field(0, alias="Size")
    config: _Config = Field(_Config.model_validate({}), alias="Config")


@dataclass(frozen=True)
class MadeImage:
    """An image that this cache pulled or built. Podman's storage holds other people's too."""

    name: str
    id: str
    size: int


_RECEIPTS = TypeAdapter(MadeImage)


@dataclass(frozen=True)
class Unpacked:
    folder: Path
    variables: Mapping[str, str]
    workdir: str
    user: str

    @property
    def small_home(self) -> bool:
        size = 0
        for folder, _, names in os.walk(self.find("/root") or os.devnull):
            size += sum(4096 + Path(folder, name).lstat().st_size for name in names)
            if size > _SMALL_HOME:
                return False
        return True

    def find(self, path: str) -> Path | None:
        """Where a path of the image lies on the host. Its links lead nowhere outside it."""
        found, rest, links = self.folder, path.split("/"), 0
        while rest and links < _MOST_LINKS:
            name = rest.pop(0)
            if name == "..":
                found = found if found == self.folder else found.parent
            elif name not in ("", ".") and (found / name).is_symlink():
                target, links = os.readlink(found / name), links + 1
                found, rest = self.folder if target[0] == "/" else found, target.split("/") + rest
            else:
                found /= name
        return found if not rest and found.exists() else None


def ensure_image(recipe: ImageRecipe) -> Unpacked:
    packages.require(containers=True)
    image = _obtain(recipe)
    folder = cache_entry("images", image.id[:16])
    made_once(folder, partial(_unpack, image.id, folder.with_suffix(".log")))
    variables = dict(entry.partition("=")[::2] for entry in image.config.variables or ())
    unpacked = Unpacked(folder, variables, image.config.workdir, image.config.user)
    if not (unpacked.find("/bin/bash") and unpacked.find("/bin/sh")):
        raise BadInput(
            f"the image of {recipe.name} has no /bin/bash and /bin/sh",
            "Commands run in bash. Install it, in a containerfile.",
        )
    return unpacked


def made_image(receipt: Path) -> MadeImage | None:
    """None unless Podman still has that very image under that name."""
    try:
        made = _RECEIPTS.validate_json(receipt.read_bytes())
        image = _inspect(made.name)
    except (OSError, ValueError):
        return None
    return made if image and image.id == made.id else None


def remove_image(made: MadeImage) -> bool:
    """Podman refuses while a container uses it, and keeps it under any other name that it has."""
    command = ["podman", "image", "rm", made.name]
    return not subprocess.run(
        command, env=_variables(), capture_output=True, check=False
    ).returncode


def _obtain(recipe: ImageRecipe) -> _Inspection:
    key = hashlib.sha256(recipe.identity.encode()).hexdigest()[:16]
    name = f"{REPOSITORY}:{key}" if recipe.context else recipe.name
    log = cache_entry("images", key).with_suffix(".log")
    if recipe.context:
        claim(recipe.context)
    if image := _inspect(name):
        return image
    with sole_maker(log):
        if not _inspect(name):
            if recipe.context:
                _build(recipe, recipe.context, name, log)
            else:
                fix = "Check its name and the network, or load it by hand."
                _podman(f"Pulling {name}", ["pull", _qualified(name)], log, fix)
            if image := _inspect(name):
                made = MadeImage(_qualified(name), image.id, image.size)
                log.with_suffix(RECEIPT).write_bytes(_RECEIPTS.dump_json(made))
    if image := _inspect(name):
        return image
    raise PatError(f"Podman has lost the image {name}", "Run the command again.")


def _build(recipe: ImageRecipe, context: Path, tag: str, log: Path) -> None:
    file = context / recipe.name
    for name in _short_bases(file.read_text(errors="replace")):
        with suppress(PatError):  # the build may find it in a registry that the user has set
            _obtain(ImageRecipe(name))
    # Podman would hand the host's proxy settings, and any password in them, to the build.
    options = ["--http-proxy=false", "--force-rm", "--format", "docker"]
    if recipe.base:
        options += ["--build-arg", f"BASE_IMAGE={_obtain(recipe.base).id}"]
    fix = "Mend that step. A base image that cannot be pulled can be loaded or tagged here."
    # Rootless, every RUN would fail. The host's own network would expose its local servers.
    if os.geteuid() != 0 and not os.access(_TUNNEL, os.R_OK | os.W_OK):
        options += ["--network", "none"]
        fix += f" The build had no network, because you may not open {_TUNNEL}."
    command = ["build", *options, "--tag", tag, "--file", str(file), str(context)]
    _podman(f"Building {recipe.name}", command, log, fix)


def _short_bases(containerfile: str) -> list[str]:
    """The images that it starts from and names no registry for."""
    found = _FROM.findall(containerfile)
    own = {"scratch", *(stage.lower() for _, stage in found)}
    return [name for name, _ in found if name.lower() not in own and _qualified(name) != name]


def _podman(title: str, arguments: list[str], log: Path, fix: str) -> None:
    with step(title):
        _logged(["podman", *arguments], log, f"{title} failed", f"{fix} The log is {log}.")


def _qualified(name: str) -> str:
    """Tasks mean Docker's registry by a short name, where Podman would ask or refuse."""
    first, slash, _ = name.partition("/")
    named = slash and (first == "localhost" or "." in first or ":" in first)
    return name if named else f"docker.io/{name if slash else f'library/{name}'}"


def _inspect(name: str) -> _Inspection | None:
    command = ["podman", "image", "inspect", name]
    done = subprocess.run(command, env=_variables(), capture_output=True, check=False)
    return None if done.returncode else _Inspection.model_validate(json.loads(done.stdout)[0])


def _unpack(image: str, log: Path, draft: Path) -> None:
    with step("Unpacking the task's image"):
        _logged(
            ["bash", "-c", _UNPACK, "unpack", image, str(draft), str(NOBODY)],
            log,
            "the task's image could not be unpacked",
            f"Check the free space in {log.parent}.",
        )


def _logged(command: list[str], log: Path, failure: str, fix: str) -> None:
    with log.open("wb") as output:
        done = subprocess.run(
            command,
            env=_variables(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
    if done.returncode:
        raise PatError(f"{failure}:\n{log_tail(log)}", fix)


def _variables() -> dict[str, str]:
    return {**os.environ, "CONTAINERS_CONF": str(configuration())}
