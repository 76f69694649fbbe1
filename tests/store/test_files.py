import os

from pat_tui.store import files
from pat_tui.store.files import read_files


def test_links_and_pipes_are_never_opened(tmp_path):
    folder, outside = tmp_path / "submission", tmp_path / "outside"
    (folder / "deep").mkdir(parents=True)
    outside.mkdir()
    (outside / "other").write_text("not submitted")
    (folder / "deep" / "plain").write_text("submitted")
    (folder / "file-link").symlink_to(outside / "other")
    (folder / "folder-link").symlink_to(outside)
    os.mkfifo(folder / "pipe")
    assert {path: file.head for path, file in read_files(folder).by_path.items()} == {
        "deep/plain": b"submitted"
    }
    assert read_files(folder / "folder-link").by_path == {}


def test_the_caps_hold_and_are_reported(tmp_path, monkeypatch):
    for name, cap in {"MOST_FILES": 3, "FILE_BYTES": 4, "ALL_BYTES": 6}.items():
        monkeypatch.setattr(files, name, cap)
    for name in "abcd":
        (tmp_path / name).write_text("12345")
    read = read_files(tmp_path)
    assert [(file.head, file.whole) for file in read.by_path.values()] == [
        (b"1234", False),
        (b"12", False),
        (b"", False),
    ]
    assert read.gaps == ["Only the first 3 files are shown."]


def test_a_missing_folder_says_so(tmp_path):
    assert "No such file" in read_files(tmp_path / "gone").gaps[0]
