import random
import shutil
import time
from types import SimpleNamespace

import pytest
from huggingface_hub import constants

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.serving.weights.download import download, find_download
from tests.support.hub import REPO, Hub, serve, stand_in_hub

CONTENT = random.Random(0).randbytes(10_000)


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the library's retries
    with stand_in_hub(tmp_path, monkeypatch) as hub:
        hub.files["model.gguf"] = CONTENT
        yield hub


def fetch():
    return download(REPO, "model.gguf", "main")


def interrupt(hub):
    hub.cut_after, hub.refusal_after_cut = 4000, (503, "")
    with pytest.raises(PatError, match="HTTP 503\nCheck the network and run the command again"):
        fetch()
    assert find_download(REPO, "model.gguf", "main") is None
    hub.refusal = None


def test_a_downloaded_file_needs_no_network_again(hub, monkeypatch):
    path = fetch()
    assert path.read_bytes() == CONTENT
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert fetch() == path
    with pytest.raises(PatError, match="HF_HUB_OFFLINE is set"):
        download(REPO, "other.gguf", "main")


def test_a_download_goes_on_from_where_it_was_cut(hub):
    interrupt(hub)
    assert fetch().read_bytes() == CONTENT
    assert [start for _, start, _ in hub.transfers] == [0, 4000]


def test_a_broken_connection_is_resumed_at_once(hub):
    hub.cut_after = 4000
    assert fetch().read_bytes() == CONTENT
    assert [start for _, start, _ in hub.transfers] == [0, 4000]


def test_a_transfer_that_makes_no_progress_is_given_up(hub):
    hub.cut_after = 0
    with pytest.raises(PatError, match="could not download"):
        fetch()


def test_a_server_that_ignores_ranges_still_gives_a_whole_file(hub):
    interrupt(hub)
    hub.honours_ranges = False
    assert fetch().read_bytes() == CONTENT


def test_a_file_that_changed_upstream_is_not_joined_to_the_old_part(hub, tmp_path):
    interrupt(hub)
    hub.files["model.gguf"] = CONTENT[::-1]
    assert fetch().read_bytes() == CONTENT[::-1]
    assert not list(tmp_path.rglob("*.part"))


def test_a_damaged_download_is_thrown_away(hub):
    hub.corrupt = True
    with pytest.raises(PatError, match="does not match its checksum"):
        fetch()
    hub.corrupt = False
    assert fetch().read_bytes() == CONTENT


def test_the_token_goes_to_the_hub_but_not_to_its_storage(hub):
    fetch().unlink()
    storage = Hub(hub.files)
    with serve(storage) as hub.storage:
        assert fetch().read_bytes() == CONTENT
    assert hub.transfers == [("model.gguf", 0, "Bearer made-up")]
    assert storage.transfers == [("model.gguf", 0, None)]


def test_any_shard_brings_the_whole_split_model(hub):
    hub.files = {f"Q4/big-0000{n}-of-00002.gguf": bytes([n]) for n in (1, 2)}
    first = download(REPO, "Q4/big-00002-of-00002.gguf", "main")
    assert first.read_bytes() == b"\1"
    assert first.with_name("big-00002-of-00002.gguf").read_bytes() == b"\2"


def test_a_file_in_the_users_hugging_face_cache_is_used_where_it_lies(hub, tmp_path):
    repo, commit = tmp_path / "huggingface" / "models--lab--model", "a" * 40
    for name, text in (("refs/main", commit), (f"snapshots/{commit}/model.gguf", "theirs")):
        (repo / name).parent.mkdir(parents=True)
        (repo / name).write_text(text)
    assert fetch() == repo / "snapshots" / commit / "model.gguf"


@pytest.mark.parametrize(
    ("repo", "file", "revision", "words"),
    [
        ("lab/absent", "model.gguf", "main", "has no repository lab/absent"),
        (REPO, "absent.gguf", "main", "lab/model has no file absent.gguf"),
        (REPO, "model.gguf", "v9", "has no revision v9"),
        ("not a repo", "model.gguf", "main", "Name one as OWNER/NAME"),
        (REPO, "../model.gguf", "main", "not a file in a repository"),
        (REPO, "", "main", "not a file in a repository"),
    ],
)
def test_a_wrong_name_is_bad_input_that_says_which(repo, file, revision, words):
    with pytest.raises(BadInput, match=words):
        download(repo, file, revision)


def test_a_gated_model_says_how_to_get_access(hub):
    hub.refusal = (403, "GatedRepo")
    with pytest.raises(PatError, match="accept its terms and set HF_TOKEN"):
        fetch()


def test_a_full_disk_is_found_before_the_transfer(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    with pytest.raises(PatError, match=r"needs 9\.8 KiB, but .* has 100 B free"):
        fetch()
    assert hub.transfers == []
