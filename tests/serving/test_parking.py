import pytest

from pat_tui.serving.llamacpp.kv_store import KvStore, Store


@pytest.fixture
def parking(tmp_path):
    for name in ("memory", "disk"):
        (tmp_path / name).mkdir()
    return KvStore(tmp_path, Store(tmp_path / "memory", 10), Store(tmp_path / "disk", 20))


def park(parking, owner, size=10, later=(), **options):
    if file := parking.reserve(owner, 10, later, **options):
        (parking.links / file.name).write_bytes(b"x" * size)
        parking.written(owner, file, size)
    return file and file.tier


def test_files_go_to_memory_then_to_disk_and_never_past_the_caps(parking, tmp_path):
    assert [park(parking, owner) for owner in "abcd"] == ["memory", "disk", "disk", None]
    assert sum(file.stat().st_size for file in tmp_path.glob("*/*")) == 30


def test_room_is_made_at_the_cost_of_whoever_is_needed_last_and_not_being_read(parking):
    for owner in "abc":
        park(parking, owner)
    parking.take("c")
    assert park(parking, "d", later="abc") == "disk"
    assert [bool(parking.take(owner)) for owner in "abc"] == [True, False, True]


def test_a_context_that_is_not_needed_soon_leaves_the_memory_free(parking):
    assert park(parking, "a", soon=False) == "disk"


def test_a_file_larger_than_expected_is_dropped_if_it_breaks_the_cap(parking, tmp_path):
    park(parking, "a", size=11)
    assert parking.take("a") is None
    assert list(tmp_path.rglob("*.slot")) == []


def test_what_is_used_follows_the_files_however_they_come_and_go(parking):
    park(parking, "a", size=7)
    park(parking, "b", size=8)
    park(parking, "b", size=9)
    late = parking.reserve("c", 10, ())
    assert (parking.used("memory"), parking.used("disk")) == (7, 19)
    parking.discard("c")
    parking.written("c", late, 4)
    parking.discard("a")
    assert (parking.used("memory"), parking.used("disk")) == (0, 9)
