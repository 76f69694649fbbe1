"""Planning a new sweep, or the extension of a stored one."""

from collections.abc import Sequence
from dataclasses import replace

from pat_tui.domain import limits
from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.grid import CellOptions
from pat_tui.domain.experiment.options import FORUM_SETTINGS, KvType, RunOptions
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.spec import Cell, ModelSpec, RunSpec
from pat_tui.domain.experiment.teams import Shard
from pat_tui.domain.inference.serving import LocalServing
from pat_tui.engine.planning.models import Confirm, model_source
from pat_tui.engine.planning.remote import check_one_key, refuse_local_options
from pat_tui.engine.planning.runs import draft_runs, plan_runs
from pat_tui.engine.task_resources import same_task
from pat_tui.host.progress import say
from pat_tui.serving.remote.remote_pool import server_url
from pat_tui.store.experiment import ExperimentFolder


def with_stored_prompts(cells: Sequence[CellOptions], stored: Plan) -> list[CellOptions]:
    """A sweep's new cells and teams get the prompts and tools that it began with."""
    version = stored.cells[0].spec.agent_version
    return [replace(cell, options=replace(cell.options, agent_version=version)) for cell in cells]


def check_cells(cells: Sequence[CellOptions], shard: Shard, stored: Plan | None) -> None:
    """Makes every check that needs no download or server, so that any mistake shows at once."""
    if stored and shard != stored.shard:
        raise _cannot_extend(f"it is shard {stored.shard}, not {shard}")
    if stored and len({c.name for c in stored.cells} | {c.name for c in cells}) > limits.CELLS:
        raise _cannot_extend(f"it would pass the limit of {limits.CELLS} cells")
    runs = [cell.options for cell in cells]
    for cell, options, draft in zip(cells, runs, draft_runs(runs), strict=True):
        if options.machine.server:
            server_url(options.machine.server)
            refuse_local_options(options.machine)
        elif options.model:
            model_source(options.model)
        if stored:
            _require_same_settings(stored, cell.name, draft, is_draft=True)
    check_one_key(runs)


async def plan_sweep(
    cells: Sequence[CellOptions], shard: Shard, confirm: Confirm, kv_type: KvType | None = None
) -> Plan:
    """Cells that name no cache type get `kv_type`, or else the first type that pat chooses."""
    planned = []
    for stage in dict.fromkeys(cell.stage for cell in cells):
        own = [cell for cell in cells if cell.stage == stage]
        specs = await plan_runs([_with_kv_type(cell.options, kv_type) for cell in own], confirm)
        chosen = not (kv_type or own[0].options.machine.kv_type)
        if chosen and isinstance(serving := specs[0].serving, LocalServing):
            kv_type = serving.kv_type
            if kv_type != "f16" and shard.count > 1:
                say(
                    f"NOTE: a {kv_type} cache suits this machine, but another shard's may differ, "
                    f"so pat uses f16. To change that, give every shard --kv-type {kv_type}."
                )
                return await plan_sweep(cells, shard, confirm, "f16")
        for cell, spec in zip(own, specs, strict=True):
            placed = spec.model_copy(update={"cell": Cell(name=cell.name, shard=shard)})
            planned.append(CellPlan(name=cell.name, stage=stage, spec=placed))
    return Plan(shard=shard, cells=tuple(planned))


async def plan_extension(
    sweep: ExperimentFolder, cells: Sequence[CellOptions], confirm: Confirm
) -> Plan:
    """The stored sweep with `cells` added. No stored cell can shrink, or change its settings."""
    stored = sweep.plan()
    local = (c.spec.serving for c in stored.cells if isinstance(c.spec.serving, LocalServing))
    kv_type = next((serving.kv_type for serving in local), None)
    cells = [_with_stored_context(cell, stored) for cell in cells]
    asked = await plan_sweep(cells, stored.shard, confirm, kv_type)
    options = {cell.name: cell.options for cell in cells}
    merged = {cell.name: cell for cell in stored.cells}
    for cell in asked.cells:
        spec = cell.spec.model_copy(update={"model": _model_for(cell, options[cell.name], stored)})
        _require_same_settings(stored, cell.name, spec)
        _require_same_servers(stored, cell)
        agents = max(spec.agents, merged.get(cell.name, cell).spec.agents)
        merged[cell.name] = _with_spec(cell, model=spec.model, agents=agents)

    # Stored cells that were not named move to the servers that have just been planned.
    leads = {c.stage: c.spec for c in sorted(asked.cells, key=lambda c: c.spec.model.context)}
    for name, cell in merged.items():
        changes: dict[str, object] = {"wall_time": cells[0].options.wall_time}
        if sweep.has_work(cell):
            changes["task"] = same_task(cell.spec, sweep.path)
        if (lead := leads.get(cell.stage)) and cell.spec.model.context <= lead.model.context:
            changes["serving"] = lead.serving
        if lead and len(lead.task_gpus) >= cell.spec.task.settings.gpus:
            changes["task_gpus"] = lead.task_gpus
        merged[name] = _with_spec(cell, **changes)
    return Plan(shard=stored.shard, cells=tuple(merged.values()))


def _model_for(cell: CellPlan, options: RunOptions, stored: Plan) -> ModelSpec:
    """A sweep that began before pat had defaults for reasoning is extended without them."""
    new = cell.spec.model
    given = options.reasoning_effort is not None or options.reasoning_tokens is not None
    if new.hash and new.reasoning_tokens is not None and not given:
        for old in (each.spec.model for each in reversed(stored.cells) if each.stage == cell.stage):
            if old.hash == new.hash and old.reasoning_tokens is None:
                effort = old.sampling.reasoning_effort
                sampling = new.sampling.model_copy(update={"reasoning_effort": effort})
                return new.model_copy(update={"reasoning_tokens": None, "sampling": sampling})
    return new


def _require_same_settings(stored: Plan, name: str, spec: RunSpec, is_draft: bool = False) -> None:
    """Compares a cell with the stored one of its name, or else with one that has its label."""
    task = spec.task.settings.name
    related = [cell for cell in stored.cells if cell.name == name or cell.spec.label == spec.label]
    if not related:
        return
    closest = max(related, key=lambda c: (c.name == name, c.spec.task.settings.name == task))
    old, expected = closest.spec, {"team size"}
    if is_draft:  # its model and servers have yet to be planned
        spec = spec.model_copy(update={"model": old.model, "serving": old.serving})
    if old.team_size != spec.team_size:
        expected.add("agents")
    if old.task.settings.name != task:
        expected.add("task")
    if 1 in (old.team_size, spec.team_size):
        expected.update(FORUM_SETTINGS)
    differences = [d for d in old.conditions.differences(spec.conditions) if d not in expected]
    if closest.name == name:
        differences += [key for key in ("seed", "label") if getattr(old, key) != getattr(spec, key)]
    if differences:
        raise _cannot_extend(f"{closest.name} differs in its {' and '.join(differences)}")


def _require_same_servers(stored: Plan, new: CellPlan) -> None:
    """A stage has one set of weights and one cache type, whatever options led to them."""
    for old in (cell for cell in stored.cells if cell.stage == new.stage):
        if old.spec.model.hash != new.spec.model.hash:
            raise _cannot_extend(f"{old.name} differs in its model")
        if old.spec.conditions.kv_type != new.spec.conditions.kv_type:
            raise _cannot_extend(f"{old.name} differs in its kv type")


def _with_stored_context(cell: CellOptions, stored: Plan) -> CellOptions:
    """With no --context, a cell gets the stored one, even if today's machine would give another."""
    for old in stored.cells:
        if old.stage == cell.stage and old.spec.model.hash and not cell.options.context:
            return replace(cell, options=replace(cell.options, context=old.spec.model.context))
    return cell


def _with_kv_type(options: RunOptions, kv_type: KvType | None) -> RunOptions:
    if options.machine.kv_type or options.machine.server:
        return options
    return replace(options, machine=replace(options.machine, kv_type=kv_type))


def _with_spec(cell: CellPlan, **changes: object) -> CellPlan:
    return cell.model_copy(update={"spec": cell.spec.model_copy(update=changes)})


def _cannot_extend(reason: str) -> BadInput:
    return BadInput(
        f"the sweep in --out cannot be extended with these options: {reason}",
        "Repeat the options that it began with, or choose another --out.",
    )
