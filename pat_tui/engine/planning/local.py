"""Planning the servers that pat starts itself."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.domain.machine import Gpu
from pat_tui.host import hardware
from pat_tui.host.folders import cache_folder
from pat_tui.serving.llamacpp.build import ensure_program
from pat_tui.serving.llamacpp.local_pool import SHARED_MEMORY
from pat_tui.serving.llamacpp.memory import with_speculation
from pat_tui.serving.llamacpp.placement import Hardware, Placement, PlacementRequest, place
from pat_tui.serving.llamacpp.tunings import Tuning, read_tuning, tuning_file
from pat_tui.serving.weights.model_files import Weights

_TIMEOUT = 300.0


def fit_local(
    found: Weights, options: MachineOptions, wishes: PlacementRequest
) -> tuple[LocalServing, int]:
    """The servers, and the context that each agent gets."""
    machine = this_machine(hardware.usable_gpus(options.gpus))
    placement, tuning = place_tuned(found, machine, options, wishes)
    serving = serving_of(found, placement, options)
    if tuning:
        tuned = tuning.model_dump(include={"split_mode", "speculation"})
        speed = tuning.speed_with(wishes.agents)
        serving = serving.model_copy(update=tuned | {"tokens_per_second": speed})
    return serving, placement.context


def place_tuned(
    found: Weights, machine: Hardware, options: MachineOptions, wishes: PlacementRequest
) -> tuple[Placement, Tuning | None]:
    """As `pat tune` found fastest, unless the user asks for something else or it no longer fits."""
    placement = place(found.size, found.shape, machine, wishes)
    file = tuning_file(found.hash, placement.context, machine.gpus, options.llama_server)
    if (tuning := read_tuning(file)) and _agrees(tuning, wishes):
        tuned = replace(
            wishes,
            context=placement.context,
            replicas=min(tuning.replicas, wishes.agents),
            kv_type=tuning.kv_type,
            most_slots=min(tuning.slots, wishes.most_slots or tuning.slots),
            most_tokens=tuning.kv_tokens,
        )
        shape = with_speculation(found.shape, tuning.speculation)
        with suppress(BadInput):
            return place(found.size, shape, machine, tuned), tuning
    return placement, None


def serving_of(found: Weights, placement: Placement, options: MachineOptions) -> LocalServing:
    """Builds the engine if it has not been built."""
    program = ensure_program(options.llama_server, gpu=bool(placement.replicas[0].gpus))
    return LocalServing(
        program=program.path,
        version=program.version,
        weights=found.path,
        shape=found.shape,
        replicas=placement.replicas,
        kv_type=placement.kv_type,
        cache_ram=placement.cache_ram,
        cache_disk=placement.cache_disk,
        timeout=options.server_timeout or _TIMEOUT,
    )


def this_machine(gpus: Sequence[Gpu]) -> Hardware:
    return Hardware(
        gpus,
        hardware.cores(),
        hardware.free_memory(),
        shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0,
        shutil.disk_usage(cache_folder()).free,
    )


def wishes_of(
    options: MachineOptions, agents: int, usual: int, context: int | None
) -> PlacementRequest:
    sizes = (options.slots, options.replicas, options.cache_ram, options.cache_disk)
    return PlacementRequest(agents, usual, context, *sizes, options.kv_type)


def _agrees(tuning: Tuning, wishes: PlacementRequest) -> bool:
    pairs = (
        (wishes.slots, tuning.slots),
        (wishes.replicas, tuning.replicas),
        (wishes.kv_type, tuning.kv_type),
    )
    return all(wished in (None, tuned) for wished, tuned in pairs)
