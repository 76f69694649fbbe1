"""From the user's options to a run's exact settings. Cheap checks come before slow work."""

import asyncio
import shutil
from importlib.metadata import version

from pat_tui.agent.prompting import prompts_hash
from pat_tui.catalog.tasks import load_task, task_hash
from pat_tui.domain import limits
from pat_tui.domain.budget import DEFAULT_TOKENS, Budget
from pat_tui.domain.errors import BadInput
from pat_tui.domain.model import (
    DEFAULT_CONTEXT,
    DEFAULT_REPLY_TOKENS,
    Preset,
    Sampling,
)
from pat_tui.domain.options import MachineOptions, RunOptions
from pat_tui.domain.spec import LocalServing, ModelSpec, RemoteServing, RunSpec
from pat_tui.domain.teams import DEFAULT_TEAM_SIZE, check_split
from pat_tui.engine.models import Confirm, model_source, obtain, offer_preset
from pat_tui.host import hardware, packages
from pat_tui.host.folders import cache_folder
from pat_tui.sandbox.image import ensure_packages
from pat_tui.serving import remote
from pat_tui.serving.build import ensure_program, find_program
from pat_tui.serving.local import SHARED_MEMORY
from pat_tui.serving.placement import Machine, Wishes, place
from pat_tui.serving.weights import Weights

_LOCAL_TIMEOUT, _REMOTE_TIMEOUT = 300.0, 90.0


def plan_run(options: RunOptions, confirm: Confirm) -> RunSpec:
    team_size = options.team_size or min(DEFAULT_TEAM_SIZE, options.agents or DEFAULT_TEAM_SIZE)
    agents = options.agents or 2 * team_size
    check_split(agents, team_size)
    task = load_task(options.task)
    packages.require(containers=True)
    budget = Budget(options.tokens, options.turns, options.working_time)
    serving: LocalServing | RemoteServing
    if options.machine.server:
        model, serving = _plan_remote(options, agents)
    else:
        model, serving = _plan_local(options, agents, task.settings.gpus, confirm)
    ensure_packages(task.settings.environment.pip)
    return RunSpec(
        pat_version=version("pat-tui"),
        task=task,
        task_hash=task_hash(task),
        prompts_hash=prompts_hash(),
        agents=agents,
        team_size=team_size,
        seed=options.seed,
        label=options.label,
        budget=Budget(tokens=DEFAULT_TOKENS) if budget == Budget() else budget,
        wall_time=options.wall_time,
        model=model,
        serving=serving,
    )


def fit_local(found: Weights, options: MachineOptions, wishes: Wishes) -> tuple[LocalServing, int]:
    """The servers, and the context that each agent gets."""
    gpus = hardware.usable_gpus(options.gpus)
    machine = Machine(
        gpus,
        hardware.cores(),
        hardware.free_memory(),
        shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else 0,
        shutil.disk_usage(cache_folder()).free,
    )
    placement = place(found.size, found.shape, machine, wishes)
    program = ensure_program(options.llama_server, gpu=bool(gpus))
    serving = LocalServing(
        program=program.path,
        version=program.version,
        weights=found.path,
        shape=found.shape,
        replicas=placement.replicas,
        cache_ram=placement.cache_ram,
        cache_disk=placement.cache_disk,
        timeout=options.server_timeout or _LOCAL_TIMEOUT,
    )
    return serving, placement.context


def wishes_of(
    options: MachineOptions, agents: int, usual: int, context: int | None, task_gpus: int
) -> Wishes:
    sizes = (options.slots, options.replicas, options.cache_ram, options.cache_disk)
    return Wishes(agents, usual, context, *sizes, task_gpus)


def refuse_local_options(options: MachineOptions) -> None:
    for name in ("gpus", "replicas", "cache_ram", "cache_disk"):
        if getattr(options, name) is not None:
            raise BadInput(
                f"--{name.replace('_', '-')} is for servers that pat starts",
                "Leave it out with --server.",
            )


def _plan_local(
    options: RunOptions, agents: int, task_gpus: int, confirm: Confirm
) -> tuple[ModelSpec, LocalServing]:
    gpus = hardware.usable_gpus(options.machine.gpus)
    source = model_source(options.model) if options.model else offer_preset(gpus, confirm)
    find_program(options.machine.llama_server, gpu=bool(gpus))  # before any long download
    found = obtain(source)
    preset = source if isinstance(source, Preset) else None
    usual = preset.context if preset else DEFAULT_CONTEXT
    wishes = wishes_of(options.machine, agents, usual, options.context, task_gpus)
    serving, context = fit_local(found, options.machine, wishes)
    name = preset.name if preset else found.path.stem
    return _model(name, found.hash, context, preset, options), serving


def _plan_remote(options: RunOptions, agents: int) -> tuple[ModelSpec, RemoteServing]:
    machine = options.machine
    refuse_local_options(machine)
    url = remote.server_url(machine.server or "")
    timeout = machine.server_timeout or _REMOTE_TIMEOUT
    offers = {offer.name: offer for offer in asyncio.run(remote.offers(url, timeout))}
    if not options.model and len(offers) > 1:
        names = ", ".join(list(offers)[:8])
        raise BadInput(f"{url} serves several models", f"Name one with --model: {names}.")
    name = options.model or next(iter(offers), "default")
    offer = offers.get(name) or (next(iter(offers.values())) if len(offers) == 1 else None)
    context = options.context or (offer and offer.context) or DEFAULT_CONTEXT
    slots = machine.slots or min(agents, limits.SLOTS)
    model = _model(name, None, context, None, options)
    listed = offer.name if offer else None
    return model, RemoteServing(url=url, listed=listed, slots=slots, timeout=timeout)


def _model(
    name: str, digest: str | None, context: int, preset: Preset | None, options: RunOptions
) -> ModelSpec:
    sampling = preset.sampling if preset else Sampling()
    if options.temperature is not None:
        sampling = sampling.model_copy(update={"temperature": options.temperature})
    reply = min(preset.reply_tokens if preset else DEFAULT_REPLY_TOKENS, context // 4)
    return ModelSpec(name=name, hash=digest, context=context, reply_tokens=reply, sampling=sampling)
