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


def plan_servers(
    weights: Weights, options: MachineOptions, request: PlacementRequest
) -> tuple[LocalServing, int]:
    """The servers for this machine, and the context that each agent gets."""
    machine = this_machine(hardware.usable_gpus(options.gpus))
    placement, tuning = place_tuned(weights, machine, options, request)
    serving = serving_of(weights, placement, options)
    if tuning:
        tuned = tuning.model_dump(include={"split_mode", "speculation"})
        speed = tuning.speed_with(request.agents)
        serving = serving.model_copy(update=tuned | {"tokens_per_second": speed})
    return serving, placement.context


def place_tuned(
    weights: Weights, machine: Hardware, options: MachineOptions, request: PlacementRequest
) -> tuple[Placement, Tuning | None]:
    """The placement that `pat tune` found, unless the user asks for another or it does not fit."""
    placement = place(weights.size, weights.shape, machine, request)
    file = tuning_file(weights.hash, placement.context, machine.gpus, options.llama_server)
    if (
        (tuning := read_tuning(file))
        and request.slots in (None, tuning.slots)
        and request.replicas in (None, tuning.replicas)
        and request.kv_type in (None, tuning.kv_type)
    ):
        tuned = replace(
            request,
            context=placement.context,
            replicas=min(tuning.replicas, request.agents),
            kv_type=tuning.kv_type,
            most_slots=min(tuning.slots, request.most_slots or tuning.slots),
            most_tokens=tuning.kv_tokens,
        )
        shape = with_speculation(weights.shape, tuning.speculation)
        with suppress(BadInput):
            return place(weights.size, shape, machine, tuned), tuning
    return placement, None


def serving_of(weights: Weights, placement: Placement, options: MachineOptions) -> LocalServing:
    """The servers' settings for a placement. Builds llama-server if it has not been built."""
    program = ensure_program(options.llama_server, gpu=bool(placement.replicas[0].gpus))
    return LocalServing(
        program=program.path,
        version=program.version,
        weights=weights.path,
        shape=weights.shape,
        replicas=placement.replicas,
        kv_type=placement.kv_type,
        cache_ram=placement.cache_ram,
        cache_disk=placement.cache_disk,
        timeout=options.server_timeout or _TIMEOUT,
    )


def this_machine(gpus: Sequence[Gpu]) -> Hardware:
    shared_memory = shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0
    disk = shutil.disk_usage(cache_folder()).free
    return Hardware(gpus, hardware.cores(), hardware.free_memory(), shared_memory, disk)


def request_for(
    options: MachineOptions, agents: int, default_context: int, context: int | None
) -> PlacementRequest:
    """`context` is the one that the user named, if any."""
    sizes = (options.slots, options.replicas, options.cache_ram, options.cache_disk)
    return PlacementRequest(agents, default_context, context, *sizes, options.kv_type)
