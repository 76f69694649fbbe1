"""Checking that a run can go on as the same experiment, and fitting it to today's machine."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pat_tui.catalog.presets import presets
from pat_tui.catalog.tasks import load_task, task_hash
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.inference.model import Preset, Source
from pat_tui.domain.inference.serving import LocalServing, RemoteServing
from pat_tui.domain.task import Task
from pat_tui.engine.planning.local import fit_local, wishes_of
from pat_tui.engine.planning.models import model_source, obtain
from pat_tui.engine.planning.remote import replan_remote
from pat_tui.engine.planning.runs import refuse_local_options
from pat_tui.engine.task_resources import keep_gpus, provide
from pat_tui.host import hardware
from pat_tui.host.install import packages
from pat_tui.serving.llamacpp.build import find_program
from pat_tui.serving.weights.model_files import source_of

_ANEW = "or start a new run."


@dataclass(frozen=True)
class TaskSearch:
    """Where a task may have moved: to a folder that is `given`, or along with the run's `home`."""

    home: Path | None = None
    given: Sequence[Path] = ()

    def near(self, was: Path) -> Iterator[Path]:
        """Each ending of its old path, under each folder above the run."""
        for above in self.home.parents if self.home else ():
            endings = (was.parts[start:] for start in range(1, len(was.parts)))
            yield from filter(os.path.exists, (above.joinpath(*ending) for ending in endings))


_WHERE_IT_WAS = TaskSearch()


def plan_resume(
    specs: Sequence[RunSpec],
    options: MachineOptions,
    model: str | None,
    wall_time: float | None,
    search: TaskSearch,
) -> list[RunSpec]:
    """Of runs that share their servers. `model` is where the weights are, if they have moved."""
    tasks = [same_task(spec, search) for spec in specs]
    packages.require(containers=True)
    lead = max(specs, key=lambda spec: spec.model.context)
    serving: LocalServing | RemoteServing
    if isinstance(lead.serving, RemoteServing):
        if model not in (None, lead.model.name):
            raise BadInput(f"the run began with {lead.model.name}", f"Leave out --model, {_ANEW}")
        refuse_local_options(options)
        serving = replan_remote(lead, lead.serving, options)
    else:
        whole = lead.model_copy(update={"agents": sum(spec.agents for spec in specs)})
        serving = _local(whole, lead.serving, options, model)
    replicas = serving.replicas if isinstance(serving, LocalServing) else ()
    models = [uuid for replica in replicas for uuid in replica.gpus]
    stored = sorted({uuid for spec in specs for uuid in spec.task_gpus})
    gpus = keep_gpus(tasks, stored, options.task_gpus, models)
    provide(tasks)
    changes = {"serving": serving, "wall_time": wall_time or lead.wall_time, "task_gpus": gpus}
    return [
        spec.model_copy(update={"task": task, **changes})
        for spec, task in zip(specs, tasks, strict=True)
    ]


def same_task(spec: RunSpec, search: TaskSearch = _WHERE_IT_WAS) -> Task:
    folder, name = spec.task.folder, spec.task.settings.name
    # By its bare name, since a bundled task moves with pat's installation.
    for place in (*search.given, folder, folder.name, *search.near(folder)):
        with suppress(BadInput):
            task = load_task(str(place), gpu=bool(spec.task.settings.gpus))
            if task.settings.name in (task.folder.name, task.folder.stem):  # it may be renamed
                task = replace(task, settings=task.settings.model_copy(update={"name": name}))
            if task_hash(task) == spec.task_hash:
                return task
    if search.given:
        raise BadInput(
            f"no --task is the task {name} as it was when the run began",
            f"Give an unchanged copy, {_ANEW}",
        )
    if not folder.exists():
        raise BadInput(
            f"the run's task is no longer in {folder}",
            f"Put it back, say where it is with `pat resume --task FOLDER`, {_ANEW}",
        )
    raise BadInput(
        f"the task in {folder} has changed since the run began", f"Undo the change, {_ANEW}"
    )


def _weights(spec: RunSpec, stored: LocalServing) -> Preset | Source | Path:
    """What pat fetched, it fetches again if that is damaged, or gone after `pat clean`."""
    if source := source_of(stored.weights):
        return source
    if stored.weights.exists():
        return stored.weights
    if preset := presets().get(spec.model.name):
        return preset
    raise BadInput(
        f"the run's model is no longer at {stored.weights}", "Say where it is with --model."
    )


def _local(
    spec: RunSpec, stored: LocalServing, options: MachineOptions, model: str | None
) -> LocalServing:
    if options.server:
        raise BadInput(
            "pat cannot tell whether that server has this run's weights", "Leave out --server."
        )
    found = obtain(model_source(model) if model else _weights(spec, stored))
    if found.hash != spec.model.hash:
        raise BadInput(
            f"{found.path} is not the model that the run began with",
            f"Give the same weights with --model, {_ANEW}",
        )
    used = {uuid for replica in stored.replicas for uuid in replica.gpus}
    still_there = [gpu.index for gpu in hardware.visible_gpus() if gpu.uuid in used]
    if options.gpus is None and len(still_there) < len(used):
        hardware.usable_gpus()  # names the cause, if a card is there but unusable
        raise BadInput(
            "not all of the run's GPUs are available",
            "Choose others with --gpus 0,1, or the CPU with --gpus none.",
        )
    if options == MachineOptions() and stored.program.exists():
        find_program(stored.program, gpu=bool(used))
        return stored.model_copy(update={"weights": found.path})
    same_servers = options.gpus is None and not (options.replicas or options.slots)
    if options.gpus is None:  # on the same devices, what is not named stays as it was
        options = replace(
            options,
            gpus=still_there,
            llama_server=options.llama_server
            or (stored.program if stored.program.exists() else None),
            replicas=options.replicas or len(stored.replicas),
            slots=options.slots or min(replica.slots for replica in stored.replicas),
            cache_ram=stored.cache_ram if options.cache_ram is None else options.cache_ram,
            cache_disk=stored.cache_disk if options.cache_disk is None else options.cache_disk,
        )
    timeout = options.server_timeout or stored.timeout
    options = replace(options, server_timeout=timeout, kv_type=stored.kv_type)
    context = spec.model.context
    serving, _ = fit_local(found, options, wishes_of(options, spec.agents, context, context))
    kept = ("replicas", "split_mode", "speculation", "tokens_per_second") if same_servers else ()
    return serving.model_copy(update={name: getattr(stored, name) for name in kept})
