"""Reading GPUs through NVML, and the processor and memory through psutil."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
import pynvml

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.machine import Gpu, MachineSample
from pat_tui.host import gpu_faults
from pat_tui.host.gpu_faults import FaultyGpu

Version = tuple[int, int]
_Reading = TypeVar("_Reading", bound=Gpu | FaultyGpu)
_NO_DEVICES = ("", "-1", "none", "nodevfiles")  # values of CUDA_VISIBLE_DEVICES that hide all GPUs


@dataclass(frozen=True)
class Card:
    name: str
    architecture: int  # the compute capability as nvcc writes it: 86 for 8.6


@dataclass(frozen=True)
class Driver:
    """The newest CUDA that the NVIDIA driver runs, and the cards that pat may use."""

    cuda: Version
    cards: tuple[Card, ...]

    @property
    def architectures(self) -> frozenset[int]:
        return frozenset(card.architecture for card in self.cards)


def all_gpus() -> list[Gpu]:
    """Every NVIDIA GPU that answers, numbered as nvidia-smi numbers them."""
    return [reading for reading in _readings()[0] if isinstance(reading, Gpu)]


def visible_gpus() -> list[Gpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES allows. Never fails, so it suits work that needs none."""
    faulty = [reading for reading in _readings()[0] if isinstance(reading, FaultyGpu)]
    readings: list[Gpu | FaultyGpu] = [*all_gpus(), *faulty]
    return [gpu for gpu in _visible(readings) if isinstance(gpu, Gpu)]


def usable_gpus(wanted: Sequence[int] | None = None) -> list[Gpu]:
    """The visible GPUs, narrowed to `wanted`. Fails if a card is there but cannot be used."""
    if wanted is not None and not wanted:
        return []
    _require_working(wanted)
    visible = visible_gpus()
    if wanted is None:
        return visible
    by_index = {gpu.index: gpu for gpu in visible}
    for index in wanted:
        if index not in by_index:
            raise BadInput(
                f"there is no usable GPU {index}",
                f"Choose from {', '.join(map(str, by_index))}, as nvidia-smi numbers them."
                if by_index
                else "No NVIDIA GPU is visible here. Leave out the option to use the CPU.",
            )
    return [by_index[index] for index in dict.fromkeys(wanted)]


def driver() -> Driver | None:
    """The NVIDIA driver, or None if no GPU is visible."""
    if not (gpus := visible_gpus()):
        return None
    try:
        cuda = pynvml.nvmlSystemGetCudaDriverVersion()
        cards = []
        for gpu in gpus:
            handle = pynvml.nvmlDeviceGetHandleByIndex(gpu.index)
            major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
            cards.append(Card(gpu.name, 10 * major + minor))
    except pynvml.NVMLError as error:
        raise PatError(
            f"the NVIDIA driver does not say which CUDA it runs: {error}",
            "Check the driver with nvidia-smi, or use the CPU with --gpus none.",
        ) from error
    return Driver((cuda // 1000, cuda % 1000 // 10), tuple(cards))


def sample() -> MachineSample:
    memory = psutil.virtual_memory()
    return MachineSample(
        psutil.cpu_percent(), memory.total - memory.available, memory.total, tuple(all_gpus())
    )


def free_memory() -> int:
    return psutil.virtual_memory().available


def cores() -> int:
    return len(os.sched_getaffinity(0))


def physical_cores() -> list[tuple[int, ...]]:
    """The processors that pat may use, grouped by the core whose threads they are."""
    groups: dict[str, list[int]] = {}
    for number in sorted(os.sched_getaffinity(0)):
        file = Path(f"/sys/devices/system/cpu/cpu{number}/topology/thread_siblings_list")
        groups.setdefault(file.read_text() if file.exists() else str(number), []).append(number)
    return [tuple(group) for group in groups.values()]


@contextmanager
def confined_to(processors: Sequence[int]) -> Iterator[None]:
    """Restricts pat and its new children to these processors, if any, until the block ends."""

    def confine(allowed: Sequence[int]) -> None:
        for thread in os.listdir("/proc/self/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), allowed)

    before = sorted(os.sched_getaffinity(0))
    confine(processors or before)
    try:
        yield
    finally:
        confine(before)


def _require_working(wanted: Sequence[int] | None) -> None:
    names = os.environ.get("CUDA_VISIBLE_DEVICES")
    if names is not None and names.strip().lower() in _NO_DEVICES:
        return
    readings, code = _readings()
    if not readings and gpu_faults.has_card():
        raise gpu_faults.driver_error(code)
    visible = _visible(readings)
    if names and readings and not visible:
        raise gpu_faults.naming_error(names)
    for gpu in visible:
        if isinstance(gpu, FaultyGpu) and (wanted is None or gpu.index in wanted):
            raise gpu.error([other.index for other in visible if isinstance(other, Gpu)])


def _visible(gpus: Sequence[_Reading]) -> list[_Reading]:
    if (names := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return list(gpus)
    chosen: list[_Reading] = []
    for name in map(str.strip, names.split(",")):
        matches = [
            gpu
            for gpu in gpus
            if name == str(gpu.index) or (name.startswith("GPU-") and gpu.uuid.startswith(name))
        ]
        if len(matches) != 1 or matches[0] in chosen:
            break  # CUDA ignores all that follows a name it does not know
        chosen += matches
    return chosen


def _readings() -> tuple[list[Gpu | FaultyGpu], int | None]:
    """Every card that the driver counts, and NVML's error if it could not count them."""
    if (code := _start_nvml()) is not None:
        return [], code
    try:
        return [_read(index) for index in range(pynvml.nvmlDeviceGetCount())], None
    except pynvml.NVMLError as error:
        return [], error.value


@cache
def _start_nvml() -> int | None:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return int(error.value)
    return None


def _read(index: int) -> Gpu | FaultyGpu:
    uuid = name = ""
    try:
        handle = pynvml.nvmlDeviceGetHandleByIndex(index)
        uuid, name = pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle)
        memory = pynvml.nvmlDeviceGetMemoryInfo(handle)
    except pynvml.NVMLError as error:
        return FaultyGpu(index, uuid, name, error.value)
    try:
        percent = float(pynvml.nvmlDeviceGetUtilizationRates(handle).gpu)
    except pynvml.NVMLError:
        percent = None  # not reported under MIG
    return Gpu(index, uuid, name, percent, memory.total - memory.free, memory.total)
