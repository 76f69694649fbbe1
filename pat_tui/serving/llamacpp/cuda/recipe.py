"""How llama-server is built for this machine's cards, and which earlier builds suit them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pat_tui.domain.errors import PatError
from pat_tui.host import hardware
from pat_tui.host.progress import say
from pat_tui.serving.llamacpp.cuda import choice, compilers

# What a CUDA build is called: its toolkit and architectures, as in cuda12.8-sm86_89.
_NAME = r"cuda(\d+)\.(\d+)-sm(\d+(?:_\d+)*)"
_OPTIONS = (
    "-DGGML_CUDA=ON",
    "-DGGML_CUDA_FA_QUANTS=f16-f16,q8_0-q8_0",  # the KV caches that pat offers
)


@dataclass(frozen=True)
class BuildRecipe:
    """`options` are cmake's, and `fetched` is a toolkit to download first."""

    name: str
    options: tuple[str, ...] = ()
    fetched: choice.Toolkit | None = None


def cuda_recipe() -> BuildRecipe:
    """A build with the toolkit that the user named, if it suits, or else one that pat fetches."""
    driver = _driver()
    if own := compilers.named_nvcc():
        reason = (
            choice.objection(own.version, own.architectures, driver)
            or choice.known_fault(own.version)
            or compilers.trial_failure(own.nvcc)
        )
        if not reason:
            return _recipe(own, driver)
        say(f"Not using {own.nvcc}: {reason}")
    return _recipe(choice.choose(driver), driver)


def offline_cuda_recipe() -> BuildRecipe:
    """A build with whichever toolkit is installed."""
    driver = _driver()
    fix = "Install a CUDA toolkit that suits the driver and the cards, and name it with CUDA_HOME."
    if not (own := compilers.installed_nvcc()):
        raise PatError("there is no CUDA toolkit (nvcc) for a build without downloads", fix)
    if reason := choice.objection(own.version, own.architectures, driver):
        raise PatError(f"cannot build with {own.nvcc}: {reason}", fix)
    if fault := choice.known_fault(own.version):
        say(f"WARNING: {fault}")
    return _recipe(own, driver)


def require_toolkit() -> None:
    """Fails if pat would have to choose a toolkit, and none suits the driver and the cards."""
    if (driver := hardware.driver()) and not compilers.named_nvcc():
        choice.choose(driver)


def suitable(names: Iterable[str]) -> list[str]:
    """Those of the builds named that run on this driver, and have code for every card."""
    driver = hardware.driver()
    return [
        name
        for name in names
        if driver
        and (match := re.fullmatch(_NAME, name))
        and choice.runs_on((int(match[1]), int(match[2])), driver)
        and driver.architectures <= set(map(int, match[3].split("_")))
    ]


def _recipe(toolkit: choice.Toolkit | compilers.Installed, driver: hardware.Driver) -> BuildRecipe:
    numbers = [str(number) for number in sorted(driver.architectures)]
    name = f"cuda{choice.dotted(toolkit.version)}-sm{'_'.join(numbers)}"
    machine_code = ";".join(f"{number}-real" for number in numbers)
    options = (*_OPTIONS, f"-DCMAKE_CUDA_ARCHITECTURES={machine_code}")
    if isinstance(toolkit, compilers.Installed):
        return BuildRecipe(name, (*options, f"-DCMAKE_CUDA_COMPILER={toolkit.nvcc}"))
    return BuildRecipe(name, options, toolkit)


def _driver() -> hardware.Driver:
    if driver := hardware.driver():
        return driver
    raise PatError(
        "there is no NVIDIA GPU here to build llama-server for",
        "Check the driver with nvidia-smi, or use the CPU with --gpus none.",
    )
