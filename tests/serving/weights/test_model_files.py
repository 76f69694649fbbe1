import hashlib

import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.model import Source
from pat_tui.serving.weights.model_files import fetch, inspect, is_fetched
from tests.support.hub import REPO, stand_in_hub
from tests.support.tiny_model import TRAINED_CONTEXT, write_tiny_hybrid


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))
    return write_tiny_hybrid(tmp_path / "tiny.gguf")


def test_a_fetched_model_is_known_by_its_hash_size_and_shape(model, tmp_path, monkeypatch):
    source, content = Source(repo=REPO, file="tiny.gguf"), model.read_bytes()
    with stand_in_hub(tmp_path, monkeypatch) as hub:
        hub.files["tiny.gguf"] = content
        assert not is_fetched(source)
        weights = fetch(source)
        assert is_fetched(source)
    assert (weights.hash, weights.size) == (hashlib.sha256(content).hexdigest(), len(content))
    assert weights.shape.trained_context == TRAINED_CONTEXT


def test_a_model_is_hashed_again_only_when_it_changes(model, capsys):
    first = inspect(model)
    assert inspect(model) == first
    assert capsys.readouterr().err.count("Hashing") == 1
    model.write_bytes(model.read_bytes() + b"more")
    assert inspect(model).hash != first.hash


def test_a_damaged_record_is_made_again(model, tmp_path):
    first = inspect(model)
    (record,) = (tmp_path / "cache" / "weights").iterdir()
    record.write_text('{"path": ')
    assert inspect(model) == first


def test_a_split_model_needs_every_shard_and_is_hashed_whole(model):
    first, second = (model.with_name(f"big-0000{n}-of-00002.gguf") for n in (1, 2))
    second.symlink_to(model)
    with pytest.raises(BadInput, match=f"{first.name} does not exist\nPut every shard"):
        inspect(second)
    first.symlink_to(model)
    weights = inspect(second)
    assert weights.path == first
    assert weights.hash == hashlib.sha256(model.read_bytes() * 2).hexdigest()


@pytest.mark.parametrize(
    ("name", "words"),
    [("absent.gguf", "does not exist"), (".", "is not a file"), ("tiny.gguf/x", "cannot read")],
)
def test_a_path_that_is_no_model_is_bad_input(model, name, words):
    with pytest.raises(BadInput, match=words):
        inspect(model.parent / name)


@pytest.mark.parametrize("damage", [lambda data: data[:-999], lambda data: data[:-4] + b"oops"])
def test_a_fetched_model_that_was_damaged_is_fetched_again(model, tmp_path, monkeypatch, damage):
    source = Source(repo=REPO, file="tiny.gguf")
    with stand_in_hub(tmp_path, monkeypatch) as hub:
        hub.files["tiny.gguf"] = model.read_bytes()
        whole = fetch(source)
        whole.path.write_bytes(damage(model.read_bytes()))
        assert fetch(source) == whole
    assert whole.path.read_bytes() == model.read_bytes()
