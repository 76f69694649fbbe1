"""How a model would be placed on this machine or on other cards, with nothing started."""

from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.inference.model import Preset
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.machine import Gpu
from pat_tui.engine.planning.local import place_tuned, this_machine, wishes_of
from pat_tui.engine.planning.models import model_source, obtain, require_gpu, usual_context
from pat_tui.host import hardware
from pat_tui.serving.llamacpp.placement import Placement, place
from pat_tui.serving.llamacpp.tunings import Tuning
from pat_tui.serving.weights import model_files


@dataclass(frozen=True)
class Fit:
    """`size` is the weights' bytes, and `gpus` the cards that were on offer."""

    size: int
    shape: ModelShape
    gpus: Sequence[Gpu]
    placement: Placement
    tuning: Tuning | None = None


def fit(
    model: str,
    cards: Sequence[int] | None,
    agents: int,
    context: int | None,
    options: MachineOptions,
) -> Fit:
    """`cards` has the free bytes of each NVIDIA card. With none, it is for this machine."""
    source = model_source(model)
    if cards:
        gpus = [Gpu(n, f"card-{n}", "", None, 0, free) for n, free in enumerate(cards)]
    else:
        gpus = hardware.usable_gpus(options.gpus)
        require_gpu(source, gpus, options)
    machine, wishes = this_machine(gpus), wishes_of(options, agents, usual_context(source), context)
    if isinstance(source, Preset) and source.shape and not model_files.is_fetched(source.source):
        placement = place(source.size, source.shape, machine, wishes)
        return Fit(source.size, source.shape, gpus, placement)
    found = obtain(source)
    return Fit(found.size, found.shape, gpus, *place_tuned(found, machine, options, wishes))
