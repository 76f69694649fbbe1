"""Why an NVIDIA card that is in the machine cannot be used, and how to fix that."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pynvml

from pat_tui.domain.errors import PatError

_DEVICE_FILES = Path("/dev")
_PCI_DEVICES = Path("/sys/bus/pci/devices")
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"

_OR_CPU = "To run on the CPU instead, give --gpus none or set PAT_GPUS=none."
_CHECK = "See what nvidia-smi and `sudo dmesg | grep NVRM` say; a reboot often mends it."
_OWN_SERVER = "start a model server yourself, and name it with --server."
_DRIVER_FIXES = {
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "The driver was updated while loaded. Reboot.",
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "Install NVIDIA's driver, or give this container the GPU.",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: (
        "Run `sudo modprobe nvidia`. If that fails, reinstall the driver for this kernel; "
        "Secure Boot also needs it signed."
    ),
    pynvml.NVML_ERROR_NO_PERMISSION: "Join the group that owns /dev/nvidiactl, and log in again.",
}
_MEMORY_FIXES = {
    pynvml.NVML_ERROR_NOT_SUPPORTED: (
        "pat cannot place a model on a GPU that shares the host's memory, as a DGX Spark's does: "
        + _OWN_SERVER
    ),
    pynvml.NVML_ERROR_NO_PERMISSION: (
        f"Under MIG that needs privilege. Turn MIG off, or {_OWN_SERVER}"
    ),
}


@dataclass(frozen=True)
class FaultyGpu:
    """A card that gave NVML's error `code`. Its `uuid` and `name` may be empty."""

    index: int
    uuid: str
    name: str
    code: int

    def error(self, working: list[int]) -> PatError:
        reason = pynvml.NVMLError(self.code)
        if self.name:
            cause = f"GPU {self.index} ({self.name}) does not report its memory: {reason}"
            fix = _MEMORY_FIXES.get(self.code, _CHECK)
        else:
            cause, fix = f"GPU {self.index} does not answer: {reason}", _CHECK
        others = f"To do without it, give --gpus {','.join(map(str, working))}."
        return PatError(cause, f"{fix} {others if working else _OR_CPU}")


def has_card() -> bool:
    """Whether there is an NVIDIA card, going by the kernel rather than NVML."""
    for device in _PCI_DEVICES.glob("*"):
        with suppress(OSError):
            if (
                (device / "vendor").read_text().strip() == _NVIDIA
                and (device / "class").read_text().startswith(_DISPLAY_CLASS)
                and (device / "driver").resolve().name != "vfio-pci"  # kept for a virtual machine
            ):
                return True
    return any(_DEVICE_FILES.glob("nvidia[0-9]*"))


def driver_error(code: int | None) -> PatError:
    """The error for a card that NVML does not see. `code` is NVML's error, if it gave one."""
    reason = "it finds no GPU" if code is None else pynvml.NVMLError(code)
    return PatError(
        f"there is an NVIDIA card, but its driver does not work: {reason}",
        f"{_DRIVER_FIXES.get(code, _CHECK)} {_OR_CPU}",
    )


def naming_error(names: str) -> PatError:
    """The error for a value of CUDA_VISIBLE_DEVICES that matches no card."""
    if names.startswith("MIG-"):
        fix = f"pat cannot place a model on a MIG instance: {_OWN_SERVER}"
    else:
        fix = "Set it to numbers or UUIDs from `nvidia-smi -L`, or unset it."
    return PatError(f"CUDA_VISIBLE_DEVICES={names} names none of the GPUs", f"{fix} {_OR_CPU}")
