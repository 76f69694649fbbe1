import asyncio
import shutil

import pytest

from pat_tui.analysis import glance, report, to_html, to_json, to_text
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.experiment.teams import Shard
from pat_tui.store.folder import RunFolder
from pat_tui.store.writer import open_writer
from tests.analysis.made import finished_run, finished_sweep, reasons, spec_of


@pytest.fixture(scope="module")
def sweeps(tmp_path_factory):
    root = tmp_path_factory.mktemp("sweeps")
    asyncio.run(finished_sweep(root / "whole", Shard()))
    for index in (1, 2, 3):
        asyncio.run(finished_sweep(root / "parts" / f"shard-{index}", Shard(index, 3)))
    return root


def test_all_shards_give_the_unsharded_report_in_any_order(sweeps):
    whole = to_json(report(sweeps / "whole"))
    assert [group["samples"] for group in whole["groups"]] == [12, 4, 1]
    assert to_json(report(sweeps / "parts")) == whole
    assert to_json(report(*(sweeps / "parts" / f"shard-{index}" for index in (3, 1, 2)))) == whole


def test_a_missing_shard_is_named_and_its_teams_are_counted(sweeps):
    found = report(sweeps / "parts" / "shard-1", sweeps / "parts" / "shard-3")
    assert [fault.shard for fault in found.missing_shards] == ["2/3"]
    assert [group.samples + group.left_out for group in found.groups] == [12, 4, 1]
    assert found.groups[0].left_out == 4
    assert set(reasons(found).values()) == {"shard 2/3 is missing"}
    assert found.warnings[0].startswith("Shard 2/3 is missing")


def test_a_duplicated_shard_is_named_and_counts_once(sweeps, tmp_path):
    shutil.copytree(sweeps / "parts" / "shard-2", tmp_path / "again")
    found = report(sweeps / "parts", tmp_path / "again")
    assert [fault.shard for fault in found.duplicated_shards] == ["2/3"]
    assert found.groups == report(sweeps / "whole").groups


def test_a_whole_sweep_makes_up_for_any_missing_shard(sweeps):
    found = report(sweeps / "whole", sweeps / "parts" / "shard-1")
    assert (found.missing_shards, found.left_out) == ((), ())
    assert [group.samples for group in found.groups] == [12, 4, 1]


def test_a_sweep_that_has_not_begun_can_be_reported(sweeps, tmp_path):
    shutil.copy(sweeps / "whole" / "sweep.json", tmp_path)
    found = report(tmp_path)
    assert [(g.samples, g.left_out, g.mean) for g in found.groups] == [
        (0, n, None) for n in (12, 4, 1)
    ]
    assert set(reasons(found).values()) == {"not begun"}
    assert "cannot tell yet" in to_text(found)
    assert "not begun" in to_html(found)


def test_a_glance_has_the_reports_curves_and_answer(sweeps):
    brief, full = glance(sweeps / "whole"), report(sweeps / "whole")
    assert brief.answer == full.answer
    assert [g.expected_best for g in brief.groups] == [g.expected_best for g in full.groups]


def test_a_name_is_looked_up_among_the_users_runs(sweeps, monkeypatch):
    monkeypatch.setenv("PAT_RUNS", str(sweeps))
    assert len(report("whole").groups) == 3


async def test_a_copy_counts_once_and_an_exclusion_in_either_holds(tmp_path):
    first = await finished_run(tmp_path / "a", spec_of(3, 1), [1, 2, 3])
    copy = shutil.copytree(first, tmp_path / "b")
    async with open_writer(RunFolder(copy)) as writer:
        await writer.changes(Change(Command(action="exclude", target="t3", reason="cheated")))
    found = report(first, copy)
    assert (found.groups[0].samples, reasons(found)) == (2, {"t3": "excluded: cheated"})
    assert "given more than once, as a and b" in found.warnings[0]


@pytest.mark.parametrize("seed", [0, 1])
async def test_separate_runs_are_pooled_with_a_warning_if_they_share_a_seed(tmp_path, seed):
    await finished_run(tmp_path / "a", spec_of(3, 1), [1, 2, 3])
    await finished_run(tmp_path / "b", spec_of(2, 1, seed=seed), [4, 5])
    found = report(tmp_path)
    assert [group.samples for group in found.groups] == [5]
    assert any("seed 0" in warning for warning in found.warnings) == (seed == 0)
