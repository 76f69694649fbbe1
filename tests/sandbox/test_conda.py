"""Installing from a channel made here. tests/verifiers/test_lean_proofs.py uses the real one."""

import hashlib
import io
import json
import os
import shutil
import socket
import tarfile

import pytest

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.host.install import conda
from pat_tui.sandbox.conda import ensure_conda

pytestmark = pytest.mark.slow


def publish(channel, packages):
    """`packages` gives each name its dependencies and its files."""
    (folder := channel / "noarch").mkdir(parents=True)
    records = {}
    for name, (depends, files) in packages.items():
        index = {"name": name, "version": "1", "build": "0", "build_number": 0, "depends": depends}
        paths = [
            {"_path": path, "path_type": "hardlink"}
            | {"file_mode": "text", "prefix_placeholder": "/built/here"}
            for path in files
        ]
        info = {"index": index, "paths": {"paths_version": 1, "paths": paths}}
        contents = files | {f"info/{key}.json": json.dumps(value) for key, value in info.items()}
        with tarfile.open(archive := folder / f"{name}-1-0.tar.bz2", "w:bz2") as tar:
            for path, text in contents.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(text), 0o700
                tar.addfile(member, io.BytesIO(text.encode()))
        digest = hashlib.sha256(archive.read_bytes()).hexdigest()
        records[archive.name] = index | {"sha256": digest, "subdir": "noarch"}
    (folder / "repodata.json").write_text(json.dumps({"packages": records}))


@pytest.fixture
def channel(tmp_path, monkeypatch):
    script = f"touch {tmp_path}/script-ran"
    publish(
        folder := tmp_path / "channel",
        {
            "tool": (["base"], {"bin/tool": "cat /built/here/a", "bin/.tool-post-link.sh": script}),
            "base": ([], {"a": "text"}),
        },
    )
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conda, "CHANNEL", folder.as_uri())
    return folder


def kept(tmp_path):
    return [path for path in (tmp_path / "cache" / "conda").iterdir() if path.suffix != ".lock"]


async def test_packages_are_installed_once_for_the_containers_and_run_no_script(channel, tmp_path):
    before = os.umask(0o077)
    try:
        folder = ensure_conda(["tool"])
    finally:
        os.umask(before)
    assert (folder / "bin" / "tool").read_text() == "cat /opt/conda/a"
    assert (folder / "a").read_text() == "text"
    assert all(path.stat().st_mode & 0o004 for path in (folder, *folder.rglob("*")))
    assert not (tmp_path / "script-ran").exists()
    assert kept(tmp_path) == [folder]
    shutil.rmtree(channel)
    assert ensure_conda(["tool", "tool"]) == folder


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("tol", "No candidates were found for tol"),
        ("tool==2", "No candidates were found for tool ==2"),
        ("tool 1", "Did you mean '==1'"),
        ("", "missing package name"),
        ("other::tool", "more than a package's name"),
        ("tool[channel=other]", "more than a package's name"),
        ("./tool-1-0.tar.bz2", "more than a package's name"),
    ],
)
def test_a_wrong_name_or_another_source_is_refused(channel, tmp_path, spec, cause):
    with pytest.raises(BadInput, match=cause):
        ensure_conda([spec])
    assert kept(tmp_path) == []


def test_a_failed_download_leaves_nothing_and_can_be_repeated(channel, tmp_path):
    archive = channel / "noarch" / "base-1-0.tar.bz2"
    moved = archive.rename(tmp_path / "moved")
    with pytest.raises(PatError, match="could not fetch tool"):
        ensure_conda(["tool"])
    assert kept(tmp_path) == []
    moved.rename(archive)
    assert (ensure_conda(["tool"]) / "a").is_file()


def test_no_network_is_named_as_the_cause(channel, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(conda, "CHANNEL", f"http://127.0.0.1:{deaf.getsockname()[1]}/channel")
        with pytest.raises(PatError, match="Check the network"):
            ensure_conda(["tool"])
