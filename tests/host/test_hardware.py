import pynvml
import pytest

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.machine import Gpu
from pat_tui.engine.maintenance import doctor
from pat_tui.host import hardware
from tests.support.nvidia import FakeDriver


@pytest.fixture(autouse=True)
def nvidia(tmp_path, monkeypatch):
    return FakeDriver(tmp_path, monkeypatch)


def indices(gpus):
    return [gpu.index for gpu in gpus]


def test_memory_that_the_driver_reserves_counts_as_used():
    sample = hardware.sample()
    assert sample.gpus[1] == Gpu(1, "GPU-ab22", "Card", 10.0, 30, 100)
    assert 0 < sample.memory_used < sample.memory_total


@pytest.mark.parametrize("call", ["Init", "DeviceGetCount"])
def test_with_no_card_a_missing_driver_means_no_gpus(nvidia, call):
    nvidia.fail(call)
    assert hardware.usable_gpus() == []
    assert hardware.sample().gpus == ()
    with pytest.raises(BadInput, match="No NVIDIA GPU is visible"):
        hardware.usable_gpus([0])


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH, "mismatch.*\nThe driver was updated.*Reboot"),
        (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, "Not Found\nInstall NVIDIA's driver"),
        (pynvml.NVML_ERROR_DRIVER_NOT_LOADED, "Not Loaded\n.*modprobe"),
        (pynvml.NVML_ERROR_UNKNOWN, "Unknown Error\n.*nvidia-smi"),
    ],
)
def test_a_card_whose_driver_fails_is_an_error_with_its_own_fix(nvidia, code, words):
    nvidia.plug()
    nvidia.fail("Init", code=code)
    for wanted in (None, [0]):
        with pytest.raises(PatError, match=f"{words}.*--gpus none"):
            hardware.usable_gpus(wanted)


async def test_the_doctor_reports_a_failing_driver(nvidia, monkeypatch):
    async def skipped(options):
        return ""

    for name in ("_storage", "_containers", "_verifier", "_engine", "_model"):
        monkeypatch.setattr(doctor, name, skipped)
    nvidia.plug()
    nvidia.fail("Init", code=pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    (check,) = [each async for each in doctor.run_checks(MachineOptions()) if each.name == "GPU"]
    assert not check.ok
    assert "Reboot" in check.fix


def test_a_card_that_the_driver_does_not_count_is_an_error(nvidia):
    (nvidia.dev / "nvidia0").touch()
    nvidia.capabilities = []
    with pytest.raises(PatError, match=r"there is an NVIDIA card.*finds no GPU"):
        hardware.usable_gpus()


@pytest.mark.parametrize(
    "device", [{"vendor": "0x1002"}, {"kind": "0x040300"}, {"driver": "vfio-pci"}]
)
def test_other_makes_sound_chips_and_a_virtual_machines_card_are_no_fault(nvidia, device):
    nvidia.plug(**device)
    nvidia.fail("Init")
    assert hardware.usable_gpus() == []


def test_a_failing_driver_stops_nothing_that_wants_no_gpu(nvidia, monkeypatch):
    nvidia.plug()
    nvidia.fail("Init")
    assert hardware.usable_gpus(()) == hardware.visible_gpus() == []
    assert hardware.sample().gpus == ()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert hardware.usable_gpus() == []


@pytest.mark.parametrize(
    ("code", "words"),
    [(pynvml.NVML_ERROR_NOT_SUPPORTED, "DGX Spark"), (pynvml.NVML_ERROR_NO_PERMISSION, "MIG")],
)
def test_a_card_with_no_memory_figure_is_an_error(nvidia, code, words):
    nvidia.capabilities = [(12, 1)]
    nvidia.fail("DeviceGetMemoryInfo", 0, code=code)
    with pytest.raises(PatError, match=f"does not report its memory.*\n.*{words}.*--gpus none"):
        hardware.usable_gpus()


def test_a_lost_gpu_is_an_error_until_the_user_leaves_it_out(nvidia, monkeypatch):
    nvidia.fail("DeviceGetHandleByIndex", 1, code=pynvml.NVML_ERROR_GPU_IS_LOST)
    assert indices(hardware.all_gpus()) == [0, 2]
    for wanted in (None, [1]):
        with pytest.raises(PatError, match=r"GPU 1 does not answer: GPU is lost\n.*--gpus 0,2"):
            hardware.usable_gpus(wanted)
    assert indices(hardware.usable_gpus([0, 2])) == [0, 2]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    assert indices(hardware.usable_gpus()) == [2]


def test_the_driver_gives_its_cuda_version_and_the_visible_cards(nvidia, monkeypatch):
    nvidia.cuda, nvidia.capabilities = 12040, [(6, 1), (8, 6), (12, 0)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,2")
    driver = hardware.driver()
    assert (driver.cuda, driver.architectures) == ((12, 4), {86, 120})


@pytest.mark.parametrize(("names", "words"), [("7", "-L"), ("GPU-a", "-L"), ("MIG-1f", "MIG inst")])
def test_cuda_visible_devices_that_matches_no_card_is_an_error(monkeypatch, names, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", names)
    with pytest.raises(PatError, match=f"{names} names none of the GPUs\n.*{words}"):
        hardware.usable_gpus()


def test_a_gpu_that_reports_no_load_is_still_usable(nvidia):
    nvidia.fail("DeviceGetUtilizationRates", 1)
    assert [gpu.percent for gpu in hardware.usable_gpus()] == [0, None, 20]


@pytest.mark.parametrize(
    ("names", "visible"),
    [
        ("", []),
        ("-1", []),
        ("2, 0", [2, 0]),
        ("0,7,1", [0]),
        ("GPU-cc33,GPU-ab", [2, 1]),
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
