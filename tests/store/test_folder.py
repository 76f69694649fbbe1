import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.store.experiment import find
from pat_tui.store.folder import RunFolder, claim_folder

HOLDER = """
import pathlib, sys
from pat_tui.store.folder import RunFolder
with RunFolder(pathlib.Path(sys.argv[1])).locked():
    print(flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


def start(out=None):
    run = RunFolder(claim_folder(out, "pi"))
    run.prepare()
    run.database.write_text("history")
    return run


def test_a_run_is_never_overwritten(tmp_path):
    run = start(tmp_path / "out")
    with pytest.raises(BadInput, match="already holds a run"):
        claim_folder(run.path, "pi")
    assert run.database.read_text() == "history"


@pytest.mark.parametrize(
    ("out", "words"),
    [(".", "not an empty folder"), ("notes", "not an empty folder"), ("notes/x", "cannot create")],
)
def test_a_run_keeps_clear_of_other_files(tmp_path, out, words):
    (tmp_path / "notes").touch()
    with pytest.raises(BadInput, match=words):
        claim_folder(tmp_path / out, "pi")


def test_of_runs_that_race_for_one_folder_only_one_gets_it(tmp_path):
    def claim(_):
        with suppress(BadInput):
            return claim_folder(tmp_path / "out", "pi")

    with ThreadPoolExecutor(8) as pool:
        assert sum(run is not None for run in pool.map(claim, range(8))) == 1


def test_runs_started_together_get_folders_of_their_own(runs):
    made = {claim_folder(None, "../my task") for _ in range(3)}
    assert [path.parent for path in made] == [runs] * 3


def test_other_users_cannot_reach_what_agents_wrote():
    run = start()
    for path in (run.workspace("a1"), run.submission("a1", 1)):
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_the_latest_run_is_found_wherever_it_was_put(tmp_path):
    with pytest.raises(BadInput, match="no run yet"):
        find(None)
    older = start()
    newer = start(tmp_path / "elsewhere")
    with older.locked(), newer.locked():
        os.utime(older.path / "lock", (0, 0))
    assert find(None).path == newer.path
    newer.path.rename(tmp_path / "moved")
    assert find(None).path == older.path


def test_a_run_is_found_by_its_folder_its_database_or_its_name(tmp_path):
    run = start()
    assert {find(path).path for path in (run.path, run.database, Path(run.path.name))} == {run.path}
    with pytest.raises(BadInput, match="holds no run"):
        find(tmp_path)


def test_asking_about_the_lock_does_not_release_it(tmp_path):
    run = RunFolder(tmp_path)
    assert not run.has_engine()
    with run.locked():
        assert [run.has_engine(), run.has_engine()] == [True, True]
    assert not run.has_engine()


def test_a_run_has_one_engine_and_is_free_again_when_that_is_killed(tmp_path):
    run, command = RunFolder(tmp_path), [sys.executable, "-c", HOLDER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
        engine.stdout.readline()
        with pytest.raises(PatError, match="another engine is running"), run.locked():
            pass
        engine.kill()
    assert not run.has_engine()
