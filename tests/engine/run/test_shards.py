import shlex
import shutil
import subprocess
from functools import partial

import pytest

from tests.support.lab import PAT, wait_until
from tests.support.scripted import by_seed
from tests.support.slurm import slurm
from tests.support.sweeps import report, sweep_arguments


@pytest.mark.slurm
def test_a_job_array_on_slurm_gives_the_report_of_the_whole_sweep(lab, serve, tmp_path):
    words = sweep_arguments(lab, serve(by_seed), team_sizes="1,2,6", agents=6, turns=1)
    lab.pat(*words)
    out, pat = tmp_path / "array", tmp_path / "pat"
    pat.write_text(f'#!/bin/sh\nexec {shlex.join(PAT)} "$@"\n')
    pat.chmod(0o755)

    with slurm(tmp_path / "slurm") as variables:
        run = partial(subprocess.check_output, env=lab.environment | variables | {"PAT": str(pat)})
        sbatch = ["sbatch", "--array=1-3", f"--output={tmp_path}/job-%a.log"]
        run([*sbatch, "scripts/sweep.sbatch", *map(str, [out, lab.task, *words[4:]])])
        wait_until(lambda: not run(["squeue", "--noheader"]))
        states = run(["squeue", "--noheader", "--array", "--states=all", "--format=%T"]).split()
    assert states == [b"COMPLETED"] * 3, [log.read_text() for log in tmp_path.glob("job-*.log")]

    whole, merged = report(lab), report(lab, out)
    assert [group["samples"] for group in whole["groups"]] == [6, 3, 1]
    assert whole["comparisons"]
    assert merged == whole

    shutil.move(out / "shard-2", tmp_path / "aside")
    shutil.copytree(out / "shard-3", out / "again")
    faulty = report(lab, out)
    assert [fault["shard"] for fault in faulty["missing_shards"]] == ["2/3"]
    assert [fault["shard"] for fault in faulty["duplicated_shards"]] == ["3/3"]
    for group, complete in zip(faulty["groups"], whole["groups"], strict=True):
        assert group["samples"] + group["left_out"] == complete["samples"]
