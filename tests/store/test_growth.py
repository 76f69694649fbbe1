"""Costs that must not grow with a run. Work is counted in SQLite's steps, never timed."""

from contextlib import closing

import pytest

from pat_tui.domain.units import MIB
from pat_tui.store.database import open_for_reading
from pat_tui.store.queries.records import read_records
from pat_tui.store.reader import Reader
from tests.support.stored_run import stored_run


@pytest.fixture
async def run(tmp_path):
    async with stored_run(tmp_path) as run:
        yield run


async def work(run, rounds):
    for _ in range(rounds):
        await run.act("a1", ("shell", {"command": "ls"}, "answer"))
        await run.post("a1", "Idea")
        await run.read("a2", 1)
        await run.score("a1", 1.0)


def steps(reader, read):
    taken = []
    reader._db.set_progress_handler(lambda: taken.append(1), 1)
    read()
    assert taken
    return len(taken)


async def test_following_a_run_costs_the_same_however_long_it_has_been(run):
    async def costs(rounds):
        await work(run, rounds)
        with Reader(run.folder) as reader:
            since = reader.activity(reader.bookmark())[1]
            await work(run, 1)
            assert [event.kind for event in reader.activity(since)[0]] == ["post", "valid"]
            reads = {
                "status": reader.status,
                "bookmark": reader.bookmark,
                "steps": reader.steps,
                "activity": lambda: reader.activity(since),
            }
            return {name: steps(reader, read) for name, read in reads.items()}

    assert await costs(2) == await costs(20)


async def test_a_stalled_export_lets_a_live_run_reuse_its_log_and_still_shows_one_moment(run):
    log = run.folder.database.with_name("run.db-wal")
    await work(run, 1)
    records = read_records(run.folder)
    next(records)
    await work(run, 120)
    full = log.stat().st_size
    await work(run, 120)
    assert log.stat().st_size < 1.1 * full
    assert [record.kind for record in records].count("turn") == 1


async def test_an_ended_run_keeps_no_log_though_it_is_being_followed(tmp_path):
    async with stored_run(tmp_path) as run:
        await work(run, 1)
        reader = Reader(run.folder)
    with reader:
        assert (tmp_path / "run.db-wal").stat().st_size == 0
        assert reader.status().best.score == 1


async def test_a_log_that_a_slow_reader_swelled_shrinks_again(run):
    log = run.folder.database.with_name("run.db-wal")
    with closing(open_for_reading(run.folder)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM run").fetchall()
        await run.post("a1", "Idea", "x" * 12 * MIB)
    assert log.stat().st_size > 12 * MIB
    await work(run, 1)
    assert log.stat().st_size <= 8 * MIB
