"""How a model would be placed on this machine or on other cards, with nothing started."""

from collections.abc import Sequence
from dataclasses import dataclass

from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.inference.model import Preset
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.machine import Gpu
from pat_tui.engine.planning.local import place_tuned, request_for, this_machine
from pat_tui.engine.planning.models import default_context, model_source, obtain, require_gpu
from pat_tui.host import hardware
from pat_tui.serving.llamacpp.placement import Placement, place
from pat_tui.serving.llamacpp.tunings import Tuning
from pat_tui.serving.weights import model_files


@dataclass(frozen=True)
class Fit:
    """A model's placement. `size` is the weights' bytes, and `gpus` the cards it could use."""

    size: int
    shape: ModelShape
    gpus: Sequence[Gpu]
    placement: Placement
    tuning: Tuning | None = None


def fit_model(
    options: MachineOptions,
    model: str,
    cards: Sequence[int] | None,
    agents: int,
    context: int | None,
) -> Fit:
    """Places a model on NVIDIA `cards` with these free bytes, or with none, on this machine."""
    source = model_source(model)
    gpus = [Gpu(n, f"card-{n}", "", None, 0, free) for n, free in enumerate(cards or ())]
    gpus = gpus or hardware.usable_gpus(options.gpus)
    require_gpu(source, gpus, options)
    machine = this_machine(gpus)
    request = request_for(options, agents, default_context(source), context)
    if isinstance(source, Preset) and source.shape and not model_files.is_fetched(source.source):
        placement = place(source.size, source.shape, machine, request)
        return Fit(source.size, source.shape, gpus, placement)
    weights = obtain(source)
    return Fit(weights.size, weights.shape, gpus, *place_tuned(weights, machine, options, request))
