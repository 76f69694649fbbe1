"""Checks that pat builds llama-server for CUDA on a machine with no toolkit, and needs no GPU.

NVML is imitated and nvcc hidden. The download, the compile and the link are pat's own.
"""

import argparse
import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pynvml

from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.domain.errors import PatError
from pat_tui.engine.maintenance.cache import disk_use
from pat_tui.host import hardware
from pat_tui.host.atomic_dir import made_once
from pat_tui.host.folders import remove_tree
from pat_tui.host.install import conda
from pat_tui.host.progress import report_to
from pat_tui.serving.llamacpp import build
from pat_tui.serving.llamacpp.cuda import choice, compilers

CAPABILITIES = {
    "RTX 3090": (8, 6),
    "RTX 4090": (8, 9),
    "RTX 5090": (12, 0),
    "H100": (9, 0),
}
# Each driver series, with the CUDA version that it gives NVML.
DRIVERS = {535: 12020, 550: 12040, 570: 12080, 580: 13000, 595: 13020}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--card", choices=CAPABILITIES, default="RTX 4090")
    parser.add_argument("--driver", choices=DRIVERS, type=int, default=570)
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path(tempfile.gettempdir(), f"pat-cuda-check-{os.getuid()}"),
        help="the cache to build in; an interrupted build goes on from there",
    )
    parser.add_argument("--reuse", action="store_true", help="examine the last build again")
    options = parser.parse_args()
    folder = options.folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["PAT_CACHE"] = str(folder)
    hide_toolkits()
    show_choices(folder)
    with imitated(options.card, options.driver):
        if not options.reuse:
            for finished in folder.glob("engine/*/llama-server"):
                remove_tree(finished.parent)
        began = time.monotonic()
        home = build.ensure_batched_bench(gpu=True).parent
        print(f"Built {home} in {(time.monotonic() - began) / 60:.1f} minutes")
        print(f"It takes {disk_use(home) / 1e6:,.0f} MB")
        examine(home, folder, "{}{}".format(*CAPABILITIES[options.card]))
    print("Passed")


def hide_toolkits() -> None:
    for name in [name for name in os.environ if re.match("CUDA|NVCC|NCCL|LD_LIBRARY_PATH", name)]:
        del os.environ[name]
    folders = [each for each in os.get_exec_path() if not shutil.which("nvcc", path=each)]
    os.environ["PATH"] = os.pathsep.join(folders)


@contextmanager
def imitated(card: str, series: int) -> Iterator[None]:
    answers = {
        "nvmlInit": None,
        "nvmlSystemGetCudaDriverVersion": DRIVERS[series],
        "nvmlDeviceGetCount": 1,
        "nvmlDeviceGetHandleByIndex": 0,
        "nvmlDeviceGetUUID": "GPU-imitated",
        "nvmlDeviceGetName": card,
        "nvmlDeviceGetCudaComputeCapability": CAPABILITIES[card],
        "nvmlDeviceGetMemoryInfo": SimpleNamespace(total=24 << 30, free=24 << 30),
        "nvmlDeviceGetUtilizationRates": SimpleNamespace(gpu=0),
    }
    calls = {name: mock.Mock(return_value=answer) for name, answer in answers.items()}
    with mock.patch.multiple(pynvml, **calls):
        yield


def show_choices(scratch: Path) -> None:
    print(f"{'Driver':10}", *(f"{series:>8}" for series in DRIVERS))
    for card in CAPABILITIES:
        print(f"{card:10}", *(f"{chosen(card, series):>8}" for series in DRIVERS))
    for toolkit in choice.TOOLKITS:
        records = asyncio.run(conda.solve(compilers.packages_of(toolkit), scratch))
        nvcc = next(each.version for each in records if each.name.normalized == "cuda-nvcc-tools")
        size = sum(record.size or 0 for record in records) / 1e6
        expect(
            str(nvcc).startswith(f"{choice.dotted(toolkit.version)}."),
            f"CUDA {choice.dotted(toolkit.version)} resolves: nvcc {nvcc}, {size:,.0f} MB",
        )


def chosen(card: str, series: int) -> str:
    with imitated(card, series):
        driver = hardware.driver()
    assert driver is not None
    try:
        return choice.dotted(choice.choose(driver).version)
    except PatError:
        return "too old"


def examine(home: Path, folder: Path, architecture: str) -> None:
    server = home / "llama-server"
    settings = dict(re.findall(r"^(\w+):\w+=(.*)", (home / "CMakeCache.txt").read_text(), re.M))
    for name in (
        *("CMAKE_CUDA_COMPILER", "CMAKE_CXX_COMPILER", "CUDA_cublas_LIBRARY"),
        *("CUDA_cudart_LIBRARY", "CUDA_cuda_driver_LIBRARY", "NCCL_LIBRARY"),
    ):
        expect(settings[name].startswith(f"{home}.work/toolkit/"), f"{name} was pat's own")
    expect(not Path(f"{home}.work").exists(), "the toolkit is deleted")

    tools = folder / "tools"
    specs = ["cuda-version=12.9", "cuda-cuobjdump", "cuda-driver-dev"]
    made_once(tools, lambda draft: conda.install(specs, draft, str(tools), lambda share: None))
    kernels = re.findall(r"\.sm_(\d+)", output(tools / "bin/cuobjdump", "--list-elf", server))
    expect(
        set(kernels) == {architecture},
        f"its {len(kernels)} files of kernels are all for sm_{architecture}",
    )

    (stubs := folder / "stubs").mkdir(exist_ok=True)
    shutil.copy(next(tools.glob("targets/*/lib/stubs/libcuda.so")), stubs / "libcuda.so.1")
    os.environ["LD_LIBRARY_PATH"] = str(stubs)
    loaded = dict(re.findall(r"(\S+) => (\S+)", output("ldd", server)))
    expect(loaded.pop("libcuda.so.1").startswith(str(stubs)), "the driver is left to the machine")
    others = sorted(name for name, path in loaded.items() if not path.startswith(f"{home}/lib/"))
    expect(
        all(re.match(r"lib(c|m|dl|rt|pthread)\.so", name) for name in others),
        f"it loads {len(loaded) - len(others)} libraries from its own folder, and {others}",
    )
    program = build.find_program(server, gpu=False)
    expect(program is not None, f"with a stub for a driver, it answers --version: {program}")
    try:
        refusal = f"accepted {build.ensure_program(None, gpu=True)}"
    except PatError as error:
        refusal = error.cause
    expect(refusal == f"{server} finds no GPU", f"pat finds it again, and says: {refusal}")


def output(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def expect(holds: bool, claim: str) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
    if not holds:
        sys.exit(1)


if __name__ == "__main__":
    report_to(TerminalProgress())
    try:
        main()
    except PatError as error:
        sys.exit(f"error: {error}")
