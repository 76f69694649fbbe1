"""Packs all that the offline GPU check needs into one archive."""

import platform
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

import click
from packaging.requirements import Requirement

from benchmarks.gpu.offline import SOURCE
from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.folders import PACKAGE, cache_entry
from pat_tui.host.install.pip import pip
from pat_tui.host.progress import report_to, step
from pat_tui.serving.llamacpp import build

PACKAGES = {
    *("aiohttp", "aiohappyeyeballs", "aiosignal", "attrs", "frozenlist", "idna", "multidict"),
    *("propcache", "yarl", "click", "filelock", "gguf", "numpy", "pyyaml", "nvidia-ml-py"),
    *("platformdirs", "psutil", "pydantic", "annotated-types", "pydantic-core"),
    *("typing-extensions", "typing-inspection", "rich", "charset-normalizer"),
}
_CHECKOUT = PACKAGE.parent
_NAME = "pat-gpu-check"
_OWN = ("pat_tui", "benchmarks", "models", "tests/support", "LICENSE")
_UNBUILT = {".git", "benches", "conversion", "docs", "examples", "media", "models", "tests"}
_MOST_BYTES = 60_000_000
_GLIBC_MINORS = range(17, 29)  # pip takes only the platform tags that it is given


@click.command()
@click.option(
    "--python",
    type=click.Choice(["3.11", "3.12", "3.13", "3.14"]),
    default="{}.{}".format(*sys.version_info),
    help="The version of Python on the machine with the GPU. [this one's]",
)
@click.option(
    "--processor",
    type=click.Choice(["x86_64", "aarch64"]),
    default=platform.machine(),
    help="That machine's processor. [this one's]",
)
@click.option(
    "--source",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help=f"llama-cpp-python {build.RELEASE}'s source package. [downloaded once]",
)
def main(python, processor, source):
    archive = _CHECKOUT / "dist" / f"{_NAME}-py{python}.tar.gz"
    try:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary, _NAME)
            _install(folder / "packages", python, processor)
            _trim(source or _downloaded_source(), folder / SOURCE)
            (folder / "python-version").write_text(f"{python}\n")
            shutil.copy(_CHECKOUT / "scripts" / "offline-gpu-check", folder / "check")
            _pack(folder, archive)
    except PatError as error:
        raise click.ClickException(str(error)) from error
    size = archive.stat().st_size
    if size >= _MOST_BYTES:
        archive.unlink()
        raise click.ClickException(
            f"the bundle takes {size / 1e6:.1f} MB, and must stay under {_MOST_BYTES / 1e6:g}\n"
            f"Leave out a package, or more of llama.cpp's source, in {__file__}."
        )
    show(f"{archive.relative_to(_CHECKOUT)}: {size / 1e6:.1f} MB")
    show(f"On the machine with the GPU: tar -xf {archive.name} && {_NAME}/check")


def locked_requirements(python):
    """With their hashes. pip would judge the lock's markers by the Python that runs it."""
    target = {"python_version": python, "python_full_version": f"{python}.0"}
    lock = (_CHECKOUT / "requirements.lock").read_text().replace("\\\n", "")
    for line, hashes in re.findall(r"^(\w.*?)( +--hash.*)", lock, re.MULTILINE):
        wanted = Requirement(line)
        if wanted.name in PACKAGES and (not wanted.marker or wanted.marker.evaluate(target)):
            yield f"{wanted.name}{wanted.specifier}{hashes}"


def _install(folder, python, processor):
    folder.mkdir(parents=True)
    requirements = folder / "requirements.txt"
    requirements.write_text("\n".join(locked_requirements(python)))
    tags = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in _GLIBC_MINORS)]
    with step(f"Fetching wheels for Python {python}"):
        pip(
            *("install", "--no-deps", "--no-compile", "--only-binary=:all:", "--require-hashes"),
            *(f"--python-version={python}", *(f"--platform={tag}_{processor}" for tag in tags)),
            *(f"--requirement={requirements}", f"--target={folder}"),
            purpose="fetch the check's packages",
            fix="Check the network and pip's settings, or choose another --python.",
        )


def _downloaded_source():
    with step("Downloading llama.cpp's source (once)"):
        home = made_once(
            cache_entry("benchmarks", f"source-{build.RELEASE}"), build.download_source
        )
    return next(home.glob("*.tar.gz"))


def _trim(source, target):
    """Keeps the source package's layout, which is what build.build_from reads."""
    with tarfile.open(source) as whole, tarfile.open(target, "w:gz", compresslevel=6) as trimmed:
        for member in whole:
            parts = PurePosixPath(member.name).parts
            if (
                member.isfile()
                and parts[1:3] == ("vendor", "llama.cpp")
                and parts[3] not in _UNBUILT
            ):
                trimmed.addfile(member, whole.extractfile(member))


def _pack(folder, archive):
    def unless_compiled(member):
        return None if "__pycache__" in member.name else member

    archive.parent.mkdir(exist_ok=True)
    with step("Packing"), tarfile.open(archive, "w:gz", compresslevel=6) as tar:
        tar.add(folder, _NAME)
        for name in _OWN:
            tar.add(_CHECKOUT / name, f"{_NAME}/{name}", filter=unless_compiled)


if __name__ == "__main__":
    report_to(TerminalProgress())
    main()
