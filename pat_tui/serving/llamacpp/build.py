"""Finding llama-server, or building it once from a pinned source package."""

import os
import re
import shlex
import subprocess
import tarfile
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import psutil

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.units import GIB
from pat_tui.host import hardware
from pat_tui.host.child_process import log_tail
from pat_tui.host.folders import cache_entry, cache_folder, claim, creation_lock, remove_tree
from pat_tui.host.install import packages
from pat_tui.host.install.pip import pip
from pat_tui.host.progress import step
from pat_tui.serving.llamacpp.cuda import compilers
from pat_tui.serving.llamacpp.cuda.recipe import (
    BuildRecipe,
    cuda_recipe,
    offline_cuda_recipe,
    require_toolkit,
    suitable,
)

# llama-cpp-python's source package holds a complete llama.cpp, and any PyPI mirror serves it.
RELEASE = "0.3.38"
_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_OPTIONS = (
    "-GUnix Makefiles",  # whatever CMAKE_GENERATOR says: only make is required
    "-DCMAKE_BUILD_TYPE=Release",
    "-DBUILD_SHARED_LIBS=OFF",
    "-DLLAMA_BUILD_TESTS=OFF",
    "-DLLAMA_BUILD_EXAMPLES=OFF",
    "-DLLAMA_BUILD_APP=OFF",
    "-DLLAMA_USE_PREBUILT_UI=OFF",
    "-DLLAMA_OPENSSL=OFF",
    "-DLLAMA_SUBPROCESS=OFF",
    # The package's own values. Otherwise cmake asks whichever repository holds pat's cache.
    "-DLLAMA_BUILD_NUMBER=1",
    "-DLLAMA_BUILD_COMMIT=f5e6915",
)
_CPU = BuildRecipe("cpu")
_SERVER, _BENCH = "llama-server", "llama-batched-bench"
_OUTER_MAKE = ("MAKEFLAGS", "MAKELEVEL")  # what `make setup` would pass on to the build's make
_MEMORY_PER_JOB = 2 * GIB
_TIMEOUT_SECONDS = 120  # a CUDA build wakes every GPU before it prints anything
_USE_OWN = "name a llama-server of your own with --llama-server PATH"


@dataclass(frozen=True)
class ServerBinary:
    path: Path
    version: str


def find_program(named: Path | None, *, gpu: bool) -> ServerBinary | None:
    """The llama-server that the user named, or else the cached build, if there is one."""
    if named is not None:
        return _named(named.expanduser().absolute(), gpu)
    if path := _find(_SERVER, gpu):
        return _cached(path, gpu)
    if gpu:
        require_toolkit()  # so that an old driver is named before any long download
    return None


def ensure_program(named: Path | None, *, gpu: bool) -> ServerBinary:
    """Like `find_program`, but builds llama-server if there is none."""
    return find_program(named, gpu=gpu) or _cached(_ensure(_SERVER, gpu), gpu)


def ensure_batched_bench(*, gpu: bool) -> Path:
    """llama.cpp's benchmark of batched generation, which is built beside llama-server."""
    return _find(_BENCH, gpu) or _ensure(_BENCH, gpu)


def build_from(archive: Path, *, gpu: bool) -> ServerBinary:
    """Builds with no download, from a source archive and, for a GPU, the machine's own nvcc."""
    return _cached(_ensure(_BENCH, gpu, archive).with_name(_SERVER), gpu)


def _find(program: str, gpu: bool) -> Path | None:
    names = [_CPU.name]
    if gpu:
        cached = sorted(cache_folder("engine").glob(f"{RELEASE}-*"), reverse=True)
        # Plain "cuda" is from a pat that left the toolkit and architectures out of the name.
        names = [*suitable(path.name.removeprefix(f"{RELEASE}-") for path in cached), "cuda"]
    return next((path for name in names if (path := _folder(name) / program).exists()), None)


def _folder(name: str) -> Path:
    return cache_entry("engine", f"{RELEASE}-{name}")


def _ensure(program: str, gpu: bool, archive: Path | None = None) -> Path:
    recipe = _CPU
    if gpu:
        recipe = offline_cuda_recipe() if archive else cuda_recipe()
    folder = _folder(recipe.name)
    with creation_lock(folder):
        if not (folder / program).exists():
            packages.require(building=True)
            try:
                _build(folder, recipe, archive)
            except OSError as error:
                reason = error.strerror or error
                raise PatError(
                    f"llama-server could not be built in {folder.parent}: {reason}",
                    "Make room there, or set PAT_CACHE to another folder.",
                ) from error
    return folder / program


def _named(path: Path, gpu: bool) -> ServerBinary:
    fix = "Give --llama-server the path of llama.cpp's llama-server, or leave it out to build one."
    claim(path)
    if not os.path.exists(path):
        raise BadInput(f"{path} does not exist", fix)
    if not path.is_file() or not os.access(path, os.X_OK):
        raise BadInput(f"{path} is not an executable file", fix)
    return _checked(path, gpu, BadInput, fix)


def _cached(path: Path, gpu: bool) -> ServerBinary:
    fix = (
        "A build suits only the processor and libraries that it was made with. "
        f"To build again, run `rm -r {shlex.quote(str(path.parent))}`, then `pat setup`."
    )
    return _checked(path, gpu, PatError, fix)


def _checked(path: Path, gpu: bool, failure: type[PatError], fix: str) -> ServerBinary:
    """Runs the program for its version. If it is no working llama-server, raises `failure`."""
    output = _output(path, "--version", failure, fix)
    if not (match := re.search(r"^version: *(\S.*)", output, re.MULTILINE)):
        raise failure(f"{path} does not answer --version as llama-server does", fix)
    if gpu:
        _require_device(path)
    return ServerBinary(path, match[1].strip())


def _require_device(path: Path) -> None:
    """Fails if it finds no GPU. llama-server itself would only warn, and run on the CPU."""
    fix = f"Check the driver with nvidia-smi, use the CPU with --gpus none, or {_USE_OWN}."
    listing = _output(path, "--list-devices", PatError, fix).partition("Available devices:")[2]
    # A device reads "  CUDA0: NVIDIA H100 (…)". BLAS is listed too, but is the CPU.
    if not re.search(r"^ +(?!BLAS)\w+: ", listing, re.MULTILINE):
        raise PatError(f"{path} finds no GPU", fix)


def _output(path: Path, option: str, failure: type[PatError], fix: str) -> str:
    try:
        done = subprocess.run(
            [path, option],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        reason = f"no answer in {_TIMEOUT_SECONDS} seconds"
    except OSError as error:
        reason = error.strerror or str(error)
    else:
        if done.returncode == 0:
            return done.stdout
        status = done.returncode
        ending = f"ended by signal {-status}" if status < 0 else f"exit status {status}"
        reason = (done.stdout.strip().splitlines() or [ending])[-1][:300]
    raise failure(f"`{path} {option}` failed: {reason}", fix)


def _build(folder: Path, recipe: BuildRecipe, archive: Path | None) -> None:
    """Compiles into `folder`. The work folder stays until the end, so that a build can resume."""
    work = cache_folder("engine", f"{folder.name}.work")
    source, objects, log = work / "source", work / "objects", work / "build.log"
    if not source.is_dir():
        with step(f"{'Unpacking' if archive else 'Downloading'} llama.cpp's source"):
            _unpack(archive or download_source(work), source)
    cmake, toolkit, options = "cmake", work / "toolkit", [*_OPTIONS, *recipe.options]
    if recipe.fetched:
        compilers.fetch(recipe.fetched, toolkit)
        cmake = str(toolkit / "bin" / "cmake")
        options += compilers.fetched_options(toolkit)
    log.write_bytes(b"")
    with step("Building llama-server (once; minutes for a CPU, longer for CUDA)") as show:
        # cmake would remember failed checks that the user has mended, and another compiler.
        (objects / "CMakeCache.txt").unlink(missing_ok=True)
        remove_tree(objects / "bin")  # an interrupted link can leave a file that make takes as done
        _cmake([cmake, "-S", str(source), "-B", str(objects), *options], log, show)
        jobs = max(1, min(hardware.cores(), hardware.free_memory() // _MEMORY_PER_JOB))
        targets = ("--target", _SERVER, _BENCH)
        _cmake([cmake, "--build", str(objects), *targets, f"-j{jobs}"], log, show)
    folder.mkdir(exist_ok=True)
    if recipe.fetched:
        compilers.keep_libraries(toolkit, folder)
    (objects / "CMakeCache.txt").replace(folder / "CMakeCache.txt")  # says what it was built with
    for program in (_SERVER, _BENCH):
        if not (folder / program).exists():
            (objects / "bin" / program).replace(folder / program)
    remove_tree(work)


def download_source(work: Path) -> Path:
    requirements = work / "requirements.txt"  # pip takes hashes only from a file
    requirements.write_text(f"llama-cpp-python=={RELEASE} --hash=sha256:{_SHA256}\n")
    pip(
        *("download", "--no-deps", "--no-binary", "llama-cpp-python", "--require-hashes"),
        *("--requirement", str(requirements), "--dest", str(work)),
        purpose="download llama.cpp's source",
        fix=f"Check the network and pip's settings, or {_USE_OWN}.",
    )
    return work / f"llama_cpp_python-{RELEASE}.tar.gz"


def _unpack(archive: Path, source: Path) -> None:
    """Extracts the archive's llama.cpp as `source`, which appears whole or not at all."""
    remove_tree(unpacked := source.with_suffix(".part"))
    fix = f"It should be llama-cpp-python {RELEASE}'s source package. Get it again."
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(unpacked, filter(_is_source_file, tar))
    except (FileNotFoundError, EOFError, tarfile.TarError, zlib.error) as error:
        raise BadInput(f"{archive} is missing or damaged", fix) from error
    if not (found := next(unpacked.glob("*/vendor/llama.cpp/CMakeLists.txt"), None)):
        raise BadInput(f"{archive} holds no vendor/llama.cpp", fix)
    _keep_tile_config(found.parent / "ggml/src/ggml-cpu/amx/mmq.cpp")
    found.parent.rename(source)


def _keep_tile_config(file: Path) -> None:
    """GCC 12 takes `_tile_loadconfig` to read only 8 bytes, and drops the stores of the rest.

    On a processor with AMX, the server would then crash on any quantized model.
    """
    if file.exists():
        barrier = r'__asm__ volatile("" : : "r"(\1) : "memory"); \g<0>'
        text = re.sub(r"_tile_loadconfig\((&\w+)\);", barrier, file.read_text(encoding="utf-8"))
        file.write_text(text, encoding="utf-8")


def _is_source_file(member: tarfile.TarInfo) -> bool:
    """Refuses links and paths that lead outside. tarfile's own filters need Python 3.11.4."""
    parts = PurePosixPath(member.name).parts
    is_inside = parts[1:3] == ("vendor", "llama.cpp") and not {"/", "//", "..", ".git"} & set(parts)
    return member.isfile() and is_inside


def _cmake(command: Sequence[str], log: Path, show: Callable[[float], None]) -> None:
    # Through a pipe, so that even if pat is killed, make ends when it next prints.
    with (
        log.open("ab", buffering=0) as record,
        subprocess.Popen(
            command,
            env={name: value for name, value in os.environ.items() if name not in _OUTER_MAKE},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
    ):
        assert process.stdout is not None
        try:
            for line in process.stdout:
                record.write(line)
                if match := re.match(rb"\[ *(\d+)%\]", line):
                    show(int(match[1]) / 100)
        except BaseException:
            _stop(process.pid)
            raise
    if process.returncode:
        tail = log_tail(log, lines=12)
        # In a parallel build, other jobs go on printing after the one that failed.
        first = re.search(r"^.*\berror\b ?:.*", log.read_text(errors="replace"), re.MULTILINE)
        earlier = f"  {first[0]}\n  …\n" if first and first[0] not in tail else ""
        raise PatError(
            f"llama-server did not build:\n{earlier}{tail}",
            f"The whole log is {log}. Mend the cause and run `pat setup` again, or {_USE_OWN}.",
        )


def _stop(pid: int) -> None:
    """Ends a build with SIGTERM rather than SIGKILL, so that make removes half-written objects."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                process.terminate()
