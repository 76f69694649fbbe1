import pytest

from pat_tui.host.atomic_dir import made_once


def test_a_cached_folder_appears_whole_and_once_with_nothing_left_beside_it(tmp_path):
    def failing(draft):
        (draft / "half").touch()
        raise KeyboardInterrupt

    def make(draft):
        (draft / "whole").touch()
        draft.with_name("downloads").mkdir()

    folder = tmp_path / "thing"
    with pytest.raises(KeyboardInterrupt):
        made_once(folder, failing)
    assert not folder.exists()
    assert made_once(folder, make) == made_once(folder, failing) == folder
    assert {path.name for path in tmp_path.rglob("*")} - {"thing.lock"} == {"thing", "whole"}
