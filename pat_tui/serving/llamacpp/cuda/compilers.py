"""The two sources of nvcc: a toolkit that the user installed, and one that pat fetches."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pat_tui.domain.errors import PatError
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.hardware import Version
from pat_tui.host.install import conda
from pat_tui.host.progress import step
from pat_tui.serving.llamacpp.cuda.choice import Toolkit, dotted

_USUAL_TOOLKIT = Path("/usr/local/cuda")
# What an engine loads from a fetched toolkit, by the names that it asks for. cuBLAS may load NVRTC.
_LIBRARIES = (
    r"lib(cudart|cublas|cublasLt|nvrtc|nccl|stdc\+\+|gcc_s|gomp)\.so\.\d+"
    r"|libnvrtc-builtins\.so\.\d+\.\d+"
)


@dataclass(frozen=True)
class Installed:
    """A CUDA toolkit that the user installed."""

    nvcc: Path
    version: Version
    architectures: frozenset[int]


def named_nvcc() -> Installed | None:
    """The compiler that CUDACXX or CUDA_HOME names."""
    home = os.environ.get("CUDA_HOME")
    return _first([os.environ.get("CUDACXX", ""), f"{home}/bin/nvcc" if home else ""])


def installed_nvcc() -> Installed | None:
    """The compiler that CUDACXX or CUDA_HOME names, or else one on the path or in /usr/local."""
    return named_nvcc() or _first(["nvcc", f"{_USUAL_TOOLKIT}/bin/nvcc"])


def trial_failure(nvcc: Path) -> str | None:
    """Why nvcc cannot compile the headers that llama.cpp needs, or None if it can."""
    host = ["-ccbin", name] if (name := os.environ.get("CUDAHOSTCXX")) else []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trial.cu").write_text("#include <cublas_v2.h>\n#include <nvml.h>\n")
        done = subprocess.run(
            [nvcc, *host, "-c", "trial.cu"], cwd=folder, capture_output=True, check=False
        )
    if not done.returncode:
        return None
    error = re.search(r"(?:error|fatal) *: *(.*)", done.stderr.decode(errors="replace"))
    return f"a trial compile failed{f': {error[1]}' if error else ''}"


def packages_of(toolkit: Toolkit) -> list[str]:
    """Its conda packages, with gcc and C headers, since nvcc refuses those newer than itself."""
    system = "linux-64" if platform.machine() == "x86_64" else f"linux-{platform.machine()}"
    return [
        f"cuda-version={dotted(toolkit.version)}",
        *("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-driver-dev", "cuda-nvml-dev", "libcublas-dev"),
        "nccl",  # for a model that is split between cards by tensor
        *(f"gxx_impl_{system}={toolkit.gcc}", f"sysroot_{system}=2.28", "cmake=3.31"),
    ]


def fetch(toolkit: Toolkit, folder: Path) -> None:
    if re.search(r"\s", str(folder)):
        raise PatError(
            f"the CUDA toolkit cannot work in {folder}, whose path has a space",
            "Set PAT_CACHE to a folder with none.",
        )

    def install(draft: Path) -> None:
        with step(f"Downloading CUDA {dotted(toolkit.version)} (about 1 GB)") as show:
            conda.install(packages_of(toolkit), draft, str(folder), show)

    try:
        made_once(folder, install)
    except PatError as error:
        raise PatError(
            error.cause,
            f"{error.fix} To build with a CUDA toolkit of your own, set CUDA_HOME.".strip(),
        ) from error


def fetched_options(folder: Path) -> list[str]:
    """Makes cmake use what `fetch` put in `folder`, whatever else the machine has."""
    gnu = folder / "bin" / f"{platform.machine()}-conda-linux-gnu"
    return [
        f"-DCMAKE_C_COMPILER={gnu}-gcc",
        f"-DCMAKE_CXX_COMPILER={gnu}-g++",
        f"-DCMAKE_CUDA_HOST_COMPILER={gnu}-g++",
        f"-DCMAKE_CUDA_COMPILER={folder}/bin/nvcc",
        f"-DNCCL_ROOT={folder}",
        # The toolkit's own folders must stay out of the search path: one has a stub of the driver.
        "-DCMAKE_BUILD_WITH_INSTALL_RPATH=ON",
        "-DCMAKE_INSTALL_RPATH=$ORIGIN/lib",
        # RPATH, unlike RUNPATH, comes before another CUDA in the user's LD_LIBRARY_PATH.
        # NCCL needs a newer libstdc++ than gcc links with. The one that is kept is new enough.
        "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags,--allow-shlib-undefined",
    ]


def keep_libraries(folder: Path, beside: Path) -> None:
    """Gives the programs in `beside` the libraries they load, so that the toolkit can go."""
    (kept := beside / "lib").mkdir(exist_ok=True)
    for library in (folder / "lib").iterdir():
        if re.fullmatch(_LIBRARIES, library.name) and not (kept / library.name).exists():
            try:
                (kept / library.name).hardlink_to(library.resolve())
            except OSError:  # a file system without hard links
                shutil.copy(library, kept / "copy.part")
                (kept / "copy.part").replace(kept / library.name)


def _first(names: Sequence[str]) -> Installed | None:
    for path in filter(None, map(shutil.which, filter(None, names))):
        if release := re.search(r"release (\d+)\.(\d+)", _ask(path, "--version")):
            known = re.findall(r"compute_(\d+)", _ask(path, "--list-gpu-arch"))
            version = int(release[1]), int(release[2])
            return Installed(Path(os.path.abspath(path)), version, frozenset(map(int, known)))
    return None


def _ask(nvcc: str, option: str) -> str:
    try:
        return subprocess.run(
            [nvcc, option], capture_output=True, text=True, errors="replace", check=False
        ).stdout
    except OSError:
        return ""
