from types import SimpleNamespace

import pynvml
import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.domain.machine import Gpu
from pat_tui.host import hardware

UUIDS = ["GPU-aa11", "GPU-ab22", "GPU-cc33"]


@pytest.fixture(autouse=True)
def faults(monkeypatch):
    """Fakes NVML. A call fails if its name and arguments are added to this set."""
    faults = set()

    def fake(name, answer):
        def call(*arguments):
            if (name, *arguments) in faults:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_UNKNOWN)
            return answer(*arguments)

        monkeypatch.setattr(pynvml, f"nvml{name}", call)

    fake("Init", lambda: None)
    fake("DeviceGetCount", lambda: len(UUIDS))
    fake("DeviceGetHandleByIndex", lambda index: index)
    fake("DeviceGetUUID", UUIDS.__getitem__)
    fake("DeviceGetName", lambda _: "Card")
    fake("DeviceGetMemoryInfo", lambda _: SimpleNamespace(total=100, free=70, used=25))
    fake("DeviceGetUtilizationRates", lambda index: SimpleNamespace(gpu=10 * index))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    hardware._nvml_ready.cache_clear()
    yield faults
    hardware._nvml_ready.cache_clear()


def indices(gpus):
    return [gpu.index for gpu in gpus]


def test_memory_that_the_driver_reserves_counts_as_used():
    sample = hardware.sample()
    assert sample.gpus[1] == Gpu(1, "GPU-ab22", "Card", 10.0, 30, 100)
    assert 0 < sample.memory_used < sample.memory_total


@pytest.mark.parametrize("call", ["Init", "DeviceGetCount"])
def test_a_missing_or_failing_driver_means_no_gpus(faults, call):
    faults.add((call,))
    assert hardware.sample().gpus == ()
    with pytest.raises(BadInput, match="No NVIDIA GPU is visible"):
        hardware.usable_gpus([0])


def test_a_lost_gpu_leaves_the_others_their_numbers(faults):
    faults.add(("DeviceGetHandleByIndex", 1))
    assert indices(hardware.all_gpus()) == [0, 2]


def test_a_gpu_that_reports_no_load_is_still_usable(faults):
    faults.add(("DeviceGetUtilizationRates", 1))
    assert [gpu.percent for gpu in hardware.usable_gpus()] == [0, None, 20]


@pytest.mark.parametrize(
    ("names", "visible"),
    [
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("0,7,1", [0]),
        ("GPU-cc33,GPU-ab", [2, 1]),
        ("GPU-a", []),
    ],
)
def test_cuda_visible_devices_narrows_the_usable_gpus(monkeypatch, names, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", names)
    assert indices(hardware.usable_gpus()) == visible
    assert indices(hardware.all_gpus()) == [0, 1, 2]


def test_a_hidden_gpu_cannot_be_asked_for(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,2")
    assert indices(hardware.usable_gpus([2])) == [2]
    with pytest.raises(BadInput, match="no usable GPU 0\nChoose from 1, 2"):
        hardware.usable_gpus([0])


def test_a_gpu_named_twice_is_used_once():
    assert indices(hardware.usable_gpus([1, 0, 1])) == [1, 0]
