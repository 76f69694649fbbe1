import pytest

from pat_tui.serving.llamacpp.kv_store import KvStore, Store


@pytest.fixture
def store(tmp_path):
    for name in ("memory", "disk"):
        (tmp_path / name).mkdir()
    return KvStore(tmp_path, Store(tmp_path / "memory", 10), Store(tmp_path / "disk", 20))


def save(store, owner, size=10, later=(), **options):
    if file := store.reserve(owner, 10, later, **options):
        (store.links / file.name).write_bytes(b"x" * size)
        store.written(owner, file, size)
    return file and file.tier


def test_files_go_to_memory_then_to_disk_and_never_past_the_caps(store, tmp_path):
    assert [save(store, owner) for owner in "abcd"] == ["memory", "disk", "disk", None]
    assert sum(file.stat().st_size for file in tmp_path.glob("*/*")) == 30


def test_room_is_made_at_the_cost_of_whoever_is_needed_last_and_not_being_read(store):
    for owner in "abc":
        save(store, owner)
    store.take("c")
    assert save(store, "d", later="abc") == "disk"
    assert [bool(store.take(owner)) for owner in "abc"] == [True, False, True]


def test_a_context_that_is_not_needed_soon_leaves_the_memory_free(store):
    assert save(store, "a", soon=False) == "disk"


def test_a_file_larger_than_expected_is_dropped_if_it_breaks_the_cap(store, tmp_path):
    save(store, "a", size=11)
    assert store.take("a") is None
    assert list(tmp_path.rglob("*.slot")) == []


def test_what_is_used_follows_the_files_however_they_come_and_go(store):
    save(store, "a", size=7)
    save(store, "b", size=8)
    save(store, "b", size=9)
    late = store.reserve("c", 10, ())
    assert (store.used("memory"), store.used("disk")) == (7, 19)
    store.discard("c")
    store.written("c", late, 4)
    store.discard("a")
    assert (store.used("memory"), store.used("disk")) == (0, 9)
