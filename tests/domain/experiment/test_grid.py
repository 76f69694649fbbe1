import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.grid import Grid, NamedTask, Variant
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.experiment.plan import interleave
from pat_tui.domain.experiment.teams import Shard, plan_teams

seeded = settings(derandomize=True, max_examples=50, deadline=None)


def grid(*axes, sizes=(1, 5), teams=None, tasks=("pi",), **base):
    named = [NamedTask(task, task.rpartition("/")[2]) for task in tasks]
    variants = [[Variant(option, str(value), value) for value in values] for option, values in axes]
    return Grid(named, sizes, teams, variants, RunOptions("", **base)).cells()


@seeded
@given(st.integers(1, 30), st.integers(1, 5), st.integers(), st.integers(1, 7))
def test_shards_split_whole_teams_evenly_and_more_teams_move_none(teams, size, seed, count):
    shards = [Shard(index, count) for index in range(1, count + 1)]
    parts = [plan_teams(teams * size, size, seed, shard) for shard in shards]
    everyone = [member for part in parts for member in part]
    assert len(everyone) == teams * size
    assert set(everyone) == set(plan_teams(teams * size, size, seed))
    assert sum(len({member.team for member in part}) for part in parts) == teams
    assert max(map(len, parts)) - min(map(len, parts)) <= size
    for shard, part in zip(shards, parts, strict=True):
        assert plan_teams((teams + 3) * size, size, seed, shard)[: len(part)] == part


@seeded
@given(st.lists(st.integers(1, 40), min_size=2, max_size=6))
def test_at_any_point_cells_are_equally_far_along_to_within_a_team(counts):
    order = interleave({cell: [f"t{n}" for n in range(count)] for cell, count in enumerate(counts)})
    begun = [0] * len(counts)
    for cell, team in order:
        assert team == f"t{begun[cell]}"
        begun[cell] += 1
        ahead = max((done - 0.5) / count for done, count in zip(begun, counts, strict=True))
        behind = min((done + 0.5) / count for done, count in zip(begun, counts, strict=True))
        assert ahead <= behind
    assert begun == counts


def test_a_cell_keeps_its_name_and_seed_when_the_sweep_grows():
    small, large = grid(agents=10), grid(sizes=(1, 2, 5), tasks=("e", "pi"), agents=20)
    seeds = {cell.name: cell.options.seed for cell in large}
    assert [seeds[cell.name] for cell in small] == [cell.options.seed for cell in small]
    assert len(set(seeds.values())) == 6


def test_only_what_needs_other_servers_makes_a_stage():
    axes = [("model", "ab"), ("temperature", (0, 1))]
    assert {cell.stage for cell in grid(*axes, teams=2)} == {"model=a", "model=b"}
    remote = MachineOptions(server="http://localhost/v1")
    assert {cell.stage for cell in grid(*axes, teams=2, machine=remote)} == {""}


def test_any_value_makes_a_plain_folder_name_of_its_own():
    values = ("../../x", "模型", "模形", "y" * 300, "y" * 301)
    names = [cell.name for cell in grid(("model", values), sizes=(1,), teams=1)]
    assert len(set(names)) == 5
    assert all(len(name) < 80 and "/" not in name and name.isascii() for name in names)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"agents": 25, "sizes": (1, 2, 5)}, "--agents 20 or 30"),
        ({}, "either --agents or --teams"),
        ({"agents": 5, "teams": 5}, "either --agents or --teams"),
        ({"teams": 201}, "--teams 200 or fewer"),
        ({"teams": 1, "sizes": range(1, 502)}, "at most 500"),
        ({"teams": 1, "tasks": ("a/pi", "b/pi")}, "both be named pi-k1"),
    ],
)
def test_a_grid_that_cannot_be_run_says_what_to_change(options, words):
    with pytest.raises(BadInput, match=words):
        grid(**options)
