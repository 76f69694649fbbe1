"""A table of the machine's load: each GPU and the CPU, with the replicas that run there."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from textual.content import Content

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.inference.serving import RemoteServing
from pat_tui.domain.machine import Gpu, MachineSample, ReplicaSample
from pat_tui.domain.text import one_line
from pat_tui.domain.units import GIB, format_size
from pat_tui.ui.run.rates import token_rate
from pat_tui.ui.widgets import styled
from pat_tui.ui.widgets.table import Column, Table


@dataclass(frozen=True)
class _DeviceRow:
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


class MachineTable(Table[_DeviceRow]):
    def __init__(self, specs: Iterable[RunSpec]) -> None:
        super().__init__(_COLUMNS, lambda row: row.label, "Machine", empty="No readings yet.")
        self._remote = all(isinstance(spec.serving, RemoteServing) for spec in specs)

    def show(self, samples: Sequence[MachineSample], *, live: bool) -> None:
        if samples:
            self.set_rows(_devices(samples, self._remote))
            self.label("Machine", _queue(samples[-1]) if live else "last reading")


def _queue(sample: MachineSample) -> str:
    serving = sample.serving
    parked = {"memory": serving.parked_memory, "disk": serving.parked_disk}
    places = [f"{format_size(size)} {place}" for place, size in parked.items() if size]
    return f"{serving.waiting} waiting" + (f" · parked: {', '.join(places)}" if places else "")


def _devices(samples: Sequence[MachineSample], remote: bool) -> list[_DeviceRow]:
    now = samples[-1]
    devices = [_gpu(gpu, samples) for gpu in now.gpus]
    others = [replica for replica in now.serving.replicas if not replica.gpus]
    rate = token_rate(samples, {replica.number for replica in others})
    use, memory = [sample.cpu_percent for sample in samples], (now.memory_used, now.memory_total)
    if remote and others:
        server = _DeviceRow("server", replicas=others, rate=rate)
        return [server, *devices, _DeviceRow("CPU", "", use, memory)]
    return [*devices, _DeviceRow("CPU", "" if devices else "no GPU", use, memory, others, rate)]


def _gpu(gpu: Gpu, samples: Sequence[MachineSample]) -> _DeviceRow:
    now = samples[-1]
    here = [replica for replica in now.serving.replicas if gpu.uuid in replica.gpus]
    own = [replica for replica in here if replica.gpus[0] == gpu.uuid]
    firsts = {replica.gpus[0] for replica in here} - {gpu.uuid}
    return _DeviceRow(
        f"GPU{gpu.index}",
        one_line(gpu.name.removeprefix("NVIDIA "), 40),
        [past.percent for sample in samples for past in sample.gpus if past.uuid == gpu.uuid],
        (gpu.memory_used, gpu.memory_total),
        own,
        token_rate(samples, {replica.number for replica in own}),
        next((f"GPU{other.index}" for other in now.gpus if other.uuid in firsts), ""),
    )


def _use(device: _DeviceRow, width: int) -> Content:
    """A sparkline of recent use, then the latest percentage."""
    if (now := device.use[-1]) is None:
        return styled.quiet("n/a" if device.memory else "")
    shares = (None if use is None else use / 100 for use in device.use[-(width - 5) :])
    return styled.sparkline(shares, "$success 70%") + f" {now:3.0f}%"


def _memory(device: _DeviceRow, width: int) -> Content:
    if device.memory is None:
        return Content()
    used, total = device.memory
    amounts = "/".join(f"{size / GIB:.{1 if size < 10 * GIB else 0}f}" for size in device.memory)
    return styled.bar(used / max(1, total), width - 12, "$accent") + f"{amounts:>8} GiB"


def _slots(device: _DeviceRow, _: int) -> Content:
    if not (replicas := device.replicas):
        return styled.quiet(device.shares_with and f"↑ {device.shares_with}")
    if down := sum(not replica.slots for replica in replicas):
        return styled.bold("✗ down" if down == len(replicas) else f"✗ {down} down", "$error")
    return Content(f"{sum(r.busy for r in replicas)}/{sum(r.slots for r in replicas)}")


def _rate(device: _DeviceRow, _: int) -> str:
    return styled.count(round(device.rate)) if device.replicas else ""


def _cached(device: _DeviceRow, _: int) -> str:
    usage = sum((replica.usage for replica in device.replicas), Usage())
    return f"{usage.cached_share:.0%}" if usage.prompt_tokens else ""


_COLUMNS: list[Column[_DeviceRow]] = [
    Column("", 6, lambda device, _: styled.bold(device.label)),
    Column("", 14, lambda device, _: styled.quiet(device.name), needs=90),
    Column("use", 6, _use, right=True, grows=True),
    Column("memory", 12, _memory, right=True, grows=True),
    Column("slots", 7, _slots, right=True),
    Column("tok/s", 5, _rate, right=True),
    Column("cached", 6, _cached, right=True),
]
