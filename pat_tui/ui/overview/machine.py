"""How busy the workstation is: a row for each GPU and the CPU, with the replicas that run there."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.machine import Gpu, MachineSample, ReplicaSample
from pat_tui.domain.text import one_line
from pat_tui.domain.units import GIB, format_size
from pat_tui.ui.run.pace import token_rate
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.table import Column, Table


@dataclass(frozen=True)
class _Device:
    """`use` is in percent, oldest first, with None where the driver gave no reading.

    A replica that spans GPUs is counted on its first, which the others name as `shares_with`.
    """

    label: str
    name: str = ""
    use: Sequence[float | None] = (None,)
    memory: tuple[int, int] | None = None
    replicas: Sequence[ReplicaSample] = ()
    rate: float = 0.0
    shares_with: str = ""


class Machine(Table[_Device]):
    def __init__(self, *, remote: bool) -> None:
        super().__init__(_COLUMNS, key=lambda device: device.label, empty="No readings yet.")
        self._remote = remote
        self.label("Machine")

    def show(self, samples: Sequence[MachineSample], *, live: bool) -> None:
        if samples:
            self.set_rows(_devices(samples, self._remote))
            self.label("Machine", _queue(samples[-1]) if live else "last reading")


def _queue(sample: MachineSample) -> str:
    serving = sample.serving
    parked = {"memory": serving.parked_memory, "disk": serving.parked_disk}
    places = [f"{format_size(size)} {place}" for place, size in parked.items() if size]
    return f"{serving.waiting} waiting" + (f" · parked: {', '.join(places)}" if places else "")


def _devices(samples: Sequence[MachineSample], remote: bool) -> list[_Device]:
    now = samples[-1]
    devices = [_gpu(gpu, samples) for gpu in now.gpus]
    others = [replica for replica in now.serving.replicas if not replica.gpus]
    rate = token_rate(samples, {replica.number for replica in others})
    use, memory = [sample.cpu_percent for sample in samples], (now.memory_used, now.memory_total)
    if remote and others:
        server = _Device("server", replicas=others, rate=rate)
        return [server, *devices, _Device("CPU", "", use, memory)]
    return [*devices, _Device("CPU", "" if devices else "no GPU", use, memory, others, rate)]


def _gpu(gpu: Gpu, samples: Sequence[MachineSample]) -> _Device:
    now = samples[-1]
    here = [replica for replica in now.serving.replicas if gpu.uuid in replica.gpus]
    own = [replica for replica in here if replica.gpus[0] == gpu.uuid]
    firsts = {replica.gpus[0] for replica in here} - {gpu.uuid}
    return _Device(
        f"GPU{gpu.index}",
        one_line(gpu.name.removeprefix("NVIDIA "), 40),
        [past.percent for sample in samples for past in sample.gpus if past.uuid == gpu.uuid],
        (gpu.memory_used, gpu.memory_total),
        own,
        token_rate(samples, {replica.number for replica in own}),
        next((f"GPU{other.index}" for other in now.gpus if other.uuid in firsts), ""),
    )


def _use(device: _Device, width: int) -> Content:
    """Its recent past, and then the present as a number."""
    if (now := device.use[-1]) is None:
        return cells.quiet("n/a" if device.memory else "")
    shares = (None if use is None else use / 100 for use in device.use[-(width - 5) :])
    return cells.spark(shares, "$success 70%") + f" {now:3.0f}%"


def _memory(device: _Device, width: int) -> Content:
    if device.memory is None:
        return Content()
    used, total = device.memory
    amounts = "/".join(f"{size / GIB:.{1 if size < 10 * GIB else 0}f}" for size in device.memory)
    return cells.bar(used / max(1, total), width - 12, "$accent") + f"{amounts:>8} GiB"


def _slots(device: _Device, _: int) -> Content:
    if not device.replicas:
        return cells.quiet(device.shares_with and f"↑ {device.shares_with}")
    if down := sum(not replica.slots for replica in device.replicas):
        count = len(device.replicas)
        return Content.styled("✗ down" if down == count else f"✗ {down} down", "bold $error")
    busy, slots = zip(*((replica.busy, replica.slots) for replica in device.replicas), strict=True)
    return Content(f"{sum(busy)}/{sum(slots)}")


def _rate(device: _Device, _: int) -> str:
    return cells.count(round(device.rate)) if device.replicas else ""


def _cached(device: _Device, _: int) -> str:
    usage = sum((replica.usage for replica in device.replicas), Usage())
    return f"{usage.cached_share:.0%}" if usage.prompt_tokens else ""


_COLUMNS: list[Column[_Device]] = [
    Column("", 6, lambda device, _: Content.styled(device.label, "bold")),
    Column("", 14, lambda device, _: cells.quiet(device.name), needs=90),
    Column("use", 6, _use, right=True, grows=True),
    Column("memory", 12, _memory, right=True, grows=True),
    Column("slots", 7, _slots, right=True),
    Column("tok/s", 5, _rate, right=True),
    Column("cached", 6, _cached, right=True),
]
