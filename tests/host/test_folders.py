import stat
import threading

from pat_tui.host import folders


def test_the_cache_and_the_runs_can_be_moved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PAT_CACHE", "cache")
    monkeypatch.setenv("PAT_RUNS", "runs")
    assert folders.cache_folder("engine") == tmp_path / "cache" / "engine"
    assert folders.runs_folder() == tmp_path / "runs"


async def test_a_private_folder_is_its_owners_and_goes_with_the_block():
    async with folders.private_folder() as folder:
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        (folder / "file").touch()
    assert not folder.exists()


def test_removing_a_tree_opens_locked_folders_and_follows_no_link(tmp_path):
    kept, tree = tmp_path / "kept", tmp_path / "it's a tree"
    kept.mkdir()
    (kept / "file").touch()
    (tree / "locked").mkdir(parents=True)
    (tree / "locked" / "link").symlink_to(kept)
    (tree / "locked").chmod(0)
    folders.remove_tree(tree)
    assert not tree.exists()
    assert (kept / "file").exists()


def test_a_second_maker_says_that_it_waits_for_the_first(tmp_path, monkeypatch):
    target, waiting, seen = tmp_path / "engine", threading.Event(), []
    monkeypatch.setattr(folders, "say", lambda _: waiting.set())

    def second():
        with folders.creation_lock(target):
            seen.append(target.exists())

    thread = threading.Thread(target=second)
    with folders.creation_lock(target):
        thread.start()
        assert waiting.wait(60)
        target.touch()
    thread.join()
    assert seen == [True]
