"""A sweep's exact plan: for a new one, one that is extended, or one that is resumed."""

from collections.abc import Sequence
from dataclasses import replace

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.grid import CellOptions
from pat_tui.domain.experiment.options import KvType, MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import Cell, RunSpec
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.engine.planning.models import Confirm, model_source
from pat_tui.engine.planning.reasoning import keep_unlimited
from pat_tui.engine.planning.resume import TaskSearch, plan_resume, same_task
from pat_tui.engine.planning.runs import draft_run, plan_runs, refuse_local_options
from pat_tui.host.progress import say
from pat_tui.serving.remote.remote_pool import server_url
from pat_tui.store.experiment import ExperimentFolder


def check_cells(cells: Sequence[CellOptions], shard: Shard, sweep: ExperimentFolder | None) -> None:
    """All that needs no download or server, so that a slip in the last cell shows at once."""
    stored = sweep.plan() if sweep else None
    if stored and shard != stored.shard:
        raise _other_sweep(f"it is shard {stored.shard}, not {shard}")
    if stored and len({c.name for c in stored.cells} | {c.name for c in cells}) > limits.CELLS:
        raise _other_sweep(f"it would pass the limit of {limits.CELLS} cells")
    for cell in cells:
        options, draft = cell.options, draft_run(cell.options)
        if options.machine.server:
            server_url(options.machine.server)
            refuse_local_options(options.machine)
        elif options.model:
            model_source(options.model)
        if stored and (like := _most_like(stored, cell.name, draft)):
            unplanned = {"model": like.spec.model, "serving": like.spec.serving}
            _require_alike(like, cell.name, draft.model_copy(update=unplanned))


def plan_sweep(
    cells: Sequence[CellOptions], shard: Shard, confirm: Confirm, kv_type: KvType | None = None
) -> Plan:
    """Cells that name no cache type get `kv_type`, or else the one that is chosen first."""
    planned = []
    for stage in dict.fromkeys(cell.stage for cell in cells):
        own = [cell for cell in cells if cell.stage == stage]
        specs = plan_runs([_with_kv_type(cell.options, kv_type) for cell in own], confirm)
        chosen = not (kv_type or own[0].options.machine.kv_type)
        if chosen and isinstance(serving := specs[0].serving, LocalServing):
            kv_type = serving.kv_type
            if kv_type != "f16" and shard.count > 1:
                say(
                    f"NOTE: a {kv_type} cache suits this machine, but another shard's may differ, "
                    f"so pat uses f16. To change that, give every shard --kv-type {kv_type}."
                )
                return plan_sweep(cells, shard, confirm, "f16")
        for cell, spec in zip(own, specs, strict=True):
            placed = spec.model_copy(update={"cell": Cell(name=cell.name, shard=shard)})
            planned.append(CellPlan(name=cell.name, stage=stage, spec=placed))
    return Plan(shard=shard, cells=tuple(planned))


def plan_extension(
    sweep: ExperimentFolder, cells: Sequence[CellOptions], shard: Shard, confirm: Confirm
) -> Plan:
    """What the sweep has, and what `cells` add. Nothing that it has can change or go."""
    stored = sweep.plan()
    local = (c.spec.serving for c in stored.cells if isinstance(c.spec.serving, LocalServing))
    kv_type = next((serving.kv_type for serving in local), None)
    asked = plan_sweep([_with_context(cell, stored) for cell in cells], shard, confirm, kv_type)
    merged = {cell.name: cell for cell in stored.cells}
    for cell in keep_unlimited(asked, stored, cells).cells:
        merged[cell.name] = _merged(merged.get(cell.name), cell, stored)

    leads = {cell.stage: cell.spec for cell in sorted(asked.cells, key=_context)}
    planned = []
    for cell in merged.values():
        changes: dict[str, object] = {"wall_time": cells[0].options.wall_time}
        if sweep.has_work(cell):
            changes["task"] = same_task(cell.spec, TaskSearch(sweep.path))
        if (lead := leads.get(cell.stage)) and _context(cell) <= lead.model.context:
            changes["serving"] = lead.serving
        if lead and len(lead.task_gpus) >= cell.spec.task.settings.gpus:
            changes["task_gpus"] = lead.task_gpus
        planned.append(cell.model_copy(update={"spec": cell.spec.model_copy(update=changes)}))
    return Plan(shard=shard, cells=tuple(planned))


def plan_remaining_work(
    sweep: ExperimentFolder,
    options: MachineOptions,
    model: str | None,
    wall_time: float | None,
    search: TaskSearch,
) -> Plan | None:
    """The stored plan of a run or a sweep, fitted to today's machine. None if it is all done."""
    stored = sweep.plan()
    cells = {cell.name: cell for cell in stored.cells}
    left = [cell for cell in stored.own_cells if sweep.has_work(cell)]
    for stage in dict.fromkeys(cell.stage for cell in left):
        own = [cell for cell in left if cell.stage == stage]
        _refuse_varied(stage, options)
        specs = plan_resume([cell.spec for cell in own], options, model, wall_time, search)
        for cell, spec in zip(own, specs, strict=True):
            cells[cell.name] = cell.model_copy(update={"spec": spec})
    return stored.model_copy(update={"cells": tuple(cells.values())}) if left else None


def _merged(old: CellPlan | None, new: CellPlan, stored: Plan) -> CellPlan:
    spec = new.spec
    if like := _most_like(stored, new.name, spec):
        _require_alike(like, new.name, spec)
    for cell in stored.cells:  # one stage is one set of weights, whatever options led to it
        if cell.stage == new.stage and cell.spec.model.hash != spec.model.hash:
            raise _other_sweep(f"{cell.name} differs in its model")
        if cell.stage == new.stage and cell.spec.conditions.kv_type != spec.conditions.kv_type:
            raise _other_sweep(f"{cell.name} differs in its kv type")
    agents = max(spec.agents, old.spec.agents if old else 0)
    return new.model_copy(update={"spec": spec.model_copy(update={"agents": agents})})


def _most_like(stored: Plan, name: str, spec: RunSpec) -> CellPlan | None:
    """The same cell, or else one that should differ only in its size, or also in its task."""
    kin = [cell for cell in stored.cells if cell.name == name or cell.spec.label == spec.label]
    task = spec.task.settings.name
    return max(kin, key=lambda c: (c.name == name, c.spec.task.settings.name == task), default=None)


def _require_alike(like: CellPlan, name: str, spec: RunSpec) -> None:
    old, expected = like.spec, {"team size"}
    if old.task.settings.name != spec.task.settings.name:
        expected.add("task")
    if 1 in (old.team_size, spec.team_size):
        expected.add("forum")
    differences = [d for d in old.conditions.differences(spec.conditions) if d not in expected]
    if like.name == name:
        differences += [key for key in ("seed", "label") if getattr(old, key) != getattr(spec, key)]
    if differences:
        raise _other_sweep(f"{like.name} differs in its {' and '.join(differences)}")


def _with_context(cell: CellOptions, stored: Plan) -> CellOptions:
    """Left out, it is the one that the sweep has, even if today's machine would give another."""
    mates = [old for old in stored.cells if old.stage == cell.stage and old.spec.model.hash]
    if cell.options.context or not mates:
        return cell
    return replace(cell, options=replace(cell.options, context=_context(mates[0])))


def _with_kv_type(options: RunOptions, kv_type: KvType | None) -> RunOptions:
    if options.machine.kv_type or options.machine.server:
        return options
    return replace(options, machine=replace(options.machine, kv_type=kv_type))


def _context(cell: CellPlan) -> int:
    return cell.spec.model.context


def _refuse_varied(stage: str, options: MachineOptions) -> None:
    for name, value in vars(options).items():
        flag = name.replace("_", "-")
        if value is not None and f", {flag}=" in f", {stage}":
            raise BadInput(f"the sweep varies {flag}", f"Leave out --{flag}.")


def _other_sweep(reason: str) -> BadInput:
    return BadInput(
        f"the sweep in --out cannot be extended with these options: {reason}",
        "Repeat the options that it began with, or choose another --out.",
    )
