"""How busy the workstation is: a line for the CPU and each GPU, over graphs where they fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from pat_tui.domain.machine import MachineSample
from pat_tui.domain.text import one_line
from pat_tui.domain.units import GIB
from pat_tui.ui import cells
from pat_tui.ui.pane import Pane

_BLOCKS = " ▁▂▃▄▅▆▇█"
_NAME_WIDTH = 22
_MEMORY_WIDTH = 13


@dataclass(frozen=True)
class _Device:
    """`use` is in percent, oldest first, with None where the driver gave no reading."""

    label: str
    name: str
    style: str
    use: Sequence[float | None]
    memory_used: int
    memory_total: int


class Machine(Pane):
    BORDER_TITLE = "Machine"

    DEFAULT_CSS = """
    Machine > Static {
        padding-left: 1;
        text-wrap: nowrap;
        text-overflow: clip;
    }
    """

    def __init__(self) -> None:
        super().__init__()
        self._samples: Sequence[MachineSample] = ()
        self._text = Static(cells.quiet("No readings yet."))

    def compose(self) -> ComposeResult:
        yield self._text

    def allow_focus(self) -> bool:
        """Tab stops here only if there is something to scroll to."""
        return self.show_vertical_scrollbar

    def show(self, samples: Sequence[MachineSample], *, live: bool) -> None:
        subtitle = "" if live or not samples else "last reading"
        if subtitle != self.border_subtitle:
            self.border_subtitle = subtitle
        if samples != self._samples:
            self._samples = samples
            self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        if not self._samples:
            return
        devices, width = _devices(self._samples), max(1, self.size.width - 2)
        footnote = [] if self._samples[-1].gpus else [cells.quiet("no GPU")]
        rows_each = (self.size.height - len(footnote)) // len(devices)
        gap = [Content()] if rows_each >= 5 else []
        graph_height = rows_each - len(gap) - 1
        lines = []
        for device in devices:
            lines += [_gauges(device, width), *_graph(device, width, graph_height), *gap]
        self._text.update(Content("\n").join([*lines, *footnote]))


def _devices(samples: Sequence[MachineSample]) -> list[_Device]:
    now = samples[-1]
    gpus = [
        _Device(
            f"GPU{gpu.index}",
            one_line(gpu.name.removeprefix("NVIDIA "), _NAME_WIDTH - 1),
            "$success",
            [past.percent for sample in samples for past in sample.gpus if past.uuid == gpu.uuid],
            gpu.memory_used,
            gpu.memory_total,
        )
        for gpu in now.gpus
    ]
    use = [sample.cpu_percent for sample in samples]
    return [*gpus, _Device("CPU", "", "$primary", use, now.memory_used, now.memory_total)]


def _gauges(device: _Device, width: int) -> Content:
    label = Content.styled(f"{device.label:5}", "bold")
    if width >= 72:
        label += cells.quiet(f"{device.name:{_NAME_WIDTH}}")
    spare = width - label.cell_length - _MEMORY_WIDTH
    memory_bar = Content()
    if spare >= 28:
        share = device.memory_used / max(1, device.memory_total)
        memory_bar = cells.quiet("  mem ") + cells.bar(share, spare // 2 - 6, "$accent")
    use_width, use = max(4, spare - memory_bar.cell_length), device.use[-1]
    memory = f"{_gib(device.memory_used)}/{_gib(device.memory_total)} GiB"
    return Content.assemble(
        label,
        cells.quiet("n/a".rjust(use_width))
        if use is None
        else cells.meter(use / 100, use_width, device.style),
        memory_bar,
        f" {memory:>{_MEMORY_WIDTH - 1}}",
    )


def _gib(size: int) -> str:
    return f"{size / GIB:.{1 if size < 10 * GIB else 0}f}"


def _graph(device: _Device, width: int, height: int) -> list[Content]:
    eighths = [max(1, round((use or 0) / 100 * height * 8)) for use in device.use[-width:]]
    return [
        Content.styled(
            "".join(_BLOCKS[min(8, max(0, top - 8 * row))] for top in eighths).rjust(width),
            f"{device.style} 45%",
        )
        for row in reversed(range(height))
    ]
