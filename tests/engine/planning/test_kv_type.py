"""The cache type changes what a model writes, so one experiment keeps to one."""

from dataclasses import replace

import pytest

from pat_tui.domain.experiment.grid import Grid, NamedTask, Variant
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import CellPlan, Plan
from pat_tui.domain.experiment.teams import Shard
from pat_tui.engine.planning import local
from pat_tui.engine.planning.resume import plan_resume
from pat_tui.engine.planning.sweeps import plan_sweep
from pat_tui.store.experiment import ExperimentFolder
from tests.support.lab import write_task
from tests.support.sweeps import sweep


@pytest.fixture
def plan(tmp_path, hybrid_model, monkeypatch):
    """On a machine that would choose q8_0 with one slot, and f16 with more."""
    place, task = local.place, str(write_task(tmp_path / "task"))

    def choose(size, shape, machine, request):
        chosen = request.kv_type or ("q8_0" if request.slots == 1 else "f16")
        return place(size, shape, machine, replace(request, kv_type=chosen))

    async def plan(option, *values, shards=1, **machine):
        machine = MachineOptions(gpus=(), **machine)
        base = RunOptions("", agents=2, model=str(hybrid_model.path), machine=machine)
        axis = [Variant(option, str(value), value) for value in values]
        cells = Grid([NamedTask(task, "number")], [1], None, [axis], base).cells()
        return specs_of(await plan_sweep(cells, Shard(1, shards), lambda _: False))

    monkeypatch.setattr(local, "place", choose)
    return plan


def specs_of(plan):
    return [cell.spec for cell in plan.cells]


async def resume(spec, path, **machine):
    """The spec's settings after resuming a sweep that has no other cell."""
    folder = ExperimentFolder(path)
    folder.write_plan(Plan(shard=Shard(), cells=(CellPlan(name="c", stage="", spec=spec),)))
    return specs_of(await plan_resume(folder, MachineOptions(**machine)))


def kv_types(specs):
    return [spec.serving.kv_type for spec in specs]


async def test_the_type_that_pat_chose_is_kept_for_a_whole_sweep_and_on_resume(plan, tmp_path):
    specs = await plan("slots", 1, 2)
    assert kv_types(specs) == ["q8_0", "q8_0"]
    resumed = await resume(specs[0], tmp_path, slots=2)
    assert (kv_types(resumed), resumed[0].serving.replicas[0].slots) == (["q8_0"], 2)


async def test_resuming_with_another_option_keeps_the_servers_as_they_were(plan, tmp_path):
    (spec,) = await plan("slots", 3)
    (resumed,) = await resume(spec, tmp_path, server_timeout=9)
    assert (resumed.serving.replicas, resumed.serving.timeout) == (spec.serving.replicas, 9)


def test_an_extension_cannot_change_the_type_under_the_cells_that_a_sweep_has(lab, hybrid_model):
    options = {"model": hybrid_model.path, "team_sizes": 1, "agents": 1, "tokens": 4}
    sweep(lab, None, **options)
    refused = sweep(lab, None, "--vary=temperature=1", **options, kv_type="q8_0", status=2)
    assert "differs in its kv type" in refused.stderr


async def test_varied_types_are_different_conditions(plan):
    first, second = await plan("kv_type", "f16", "q8_0")
    assert first.conditions.differences(second.conditions) == ["kv type"]


async def test_a_shard_keeps_to_f16_and_says_how_to_name_another(plan, capsys):
    assert kv_types(await plan("slots", 1, shards=2)) == ["f16"]
    assert "--kv-type q8_0" in capsys.readouterr().err
    assert kv_types(await plan("slots", 1, shards=2, kv_type="q8_0")) == ["q8_0"]
