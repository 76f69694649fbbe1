"""What pat's placement gives for a Bench."""

from dataclasses import replace

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.engine.planning.local import this_machine
from pat_tui.host import hardware
from pat_tui.serving.llamacpp.placement import PlacementRequest, place


class DoesNotFit(Exception):
    """The devices cannot hold what a step needs, so it is skipped."""


def machine_of(bench):
    return this_machine(hardware.usable_gpus(bench.gpus))


def options_of(bench):
    return MachineOptions(gpus=bench.gpus, llama_server=bench.program)


def require_room(bench, work, slots):
    """For one replica with this many slots, and the work's KV cache at f16."""
    wishes = PlacementRequest(slots, work.context, work.context, slots, replicas=1, kv_type="f16")
    wishes = replace(wishes, most_tokens=work.kv_tokens)
    try:
        (plan,) = place(bench.weights.size, bench.weights.shape, machine_of(bench), wishes).replicas
    except BadInput as error:
        raise DoesNotFit(error.cause) from error
    if plan.kv_tokens < work.kv_tokens:
        raise DoesNotFit(
            f"it needs {slots} slots and {work.kv_tokens:,} tokens of KV cache, "
            f"and there is room for {plan.kv_tokens:,}"
        )
