"""An imitation of NVIDIA's driver, as NVML and the kernel show it."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pynvml
import pytest

from pat_tui.host import gpu_faults, hardware

UUIDS = ["GPU-aa11", "GPU-ab22", "GPU-cc33"]


class FakeDriver:
    """Has a card for each of `capabilities`. The kernel shows none until `plug` is called."""

    def __init__(self, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.cuda = 12080
        self.capabilities = [(8, 9)] * len(UUIDS)
        self.dev, self._pci = folder / "dev", folder / "pci"
        self.dev.mkdir()
        self._faults: dict[tuple, int] = {}
        answers = {
            "Init": lambda: None,
            "SystemGetCudaDriverVersion": lambda: self.cuda,
            "DeviceGetCount": lambda: len(self.capabilities),
            "DeviceGetHandleByIndex": lambda index: index,
            "DeviceGetUUID": UUIDS.__getitem__,
            "DeviceGetName": lambda _: "Card",
            "DeviceGetCudaComputeCapability": lambda index: self.capabilities[index],
            "DeviceGetMemoryInfo": lambda _: SimpleNamespace(total=100, free=70, used=25),
            "DeviceGetUtilizationRates": lambda index: SimpleNamespace(gpu=10 * index),
        }
        for name, answer in answers.items():
            monkeypatch.setattr(pynvml, f"nvml{name}", self._call(name, answer))
        monkeypatch.setattr(hardware, "_start_nvml", cache(hardware._start_nvml.__wrapped__))
        monkeypatch.setattr(gpu_faults, "_DEVICE_FILES", self.dev)
        monkeypatch.setattr(gpu_faults, "_PCI_DEVICES", self._pci)
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def fail(self, *call: object, code: int = pynvml.NVML_ERROR_UNKNOWN) -> None:
        """`call` is a function's name without "nvml", and its arguments."""
        self._faults[call] = code

    def plug(self, vendor: str = "0x10de", kind: str = "0x030000", driver: str = "nvidia") -> None:
        (device := self._pci / "0000:01:00.0").mkdir(parents=True)
        (device / "vendor").write_text(f"{vendor}\n")
        (device / "class").write_text(f"{kind}\n")
        (device / "driver").symlink_to(f"../../drivers/{driver}")

    def _call(self, name, answer):
        def call(*arguments):
            if code := self._faults.get((name, *arguments)):
                raise pynvml.NVMLError(code)
            return answer(*arguments)

        return call
