import sqlite3
from contextlib import closing

import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.domain.experiment.teams import Member, plan_teams
from pat_tui.store.database import FORMAT_VERSION, create_database
from pat_tui.store.folder import RunFolder
from pat_tui.store.reader import Reader
from tests.support.stored_run import run_spec

SPEC = run_spec(agents=12, team_size=3, label="π")


@pytest.fixture
def run(tmp_path):
    run = RunFolder(tmp_path / "50% of a run? #1")
    run.path.mkdir()
    create_database(run, SPEC)
    return run


def execute(run, statement):
    with closing(sqlite3.connect(run.database, isolation_level=None)) as db:
        db.execute(statement)


def test_the_settings_and_seeds_come_back_as_they_were_stored(run):
    with Reader(run) as reader:
        assert reader.spec == SPEC
        stored = [Member(a.agent, a.team, a.seed) for a in reader.accounts()]
        assert stored == plan_teams(12, 3, SPEC.seed)


def test_a_run_in_a_newer_format_is_refused_and_left_untouched(run):
    execute(run, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = run.database.read_bytes()
    with pytest.raises(BadInput, match="Upgrade pat"):
        Reader(run)
    assert run.database.read_bytes() == before


def test_another_programs_database_is_refused(run):
    execute(run, "PRAGMA application_id = 1")
    with pytest.raises(BadInput, match="not a pat run"):
        Reader(run)


@pytest.mark.parametrize("length", [0, 50, 5000])
def test_a_truncated_database_is_bad_input(run, length):
    run.database.write_bytes(run.database.read_bytes()[:length])
    with pytest.raises(BadInput, match="cannot read"):
        Reader(run)
