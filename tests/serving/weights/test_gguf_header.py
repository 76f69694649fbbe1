import math
import random
from pathlib import Path

import gguf
import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.shape import ModelShape
from pat_tui.domain.units import KIB, MIB
from pat_tui.serving.weights.gguf_header import read_header, shape_of
from tests.support.tiny_model import write_tiny_hybrid

PLAIN = {
    "block_count": 30,
    "context_length": 8192,
    "embedding_length": 576,
    "attention.head_count": 9,
    "attention.head_count_kv": 3,
}
QWEN_27B = {
    "block_count": 65,
    "nextn_predict_layers": 1,
    "context_length": 262_144,
    "embedding_length": 5120,
    "attention.head_count": 24,
    "attention.head_count_kv": 4,
    "attention.key_length": 256,
    "attention.value_length": 256,
    "ssm.conv_kernel": 4,
    "ssm.inner_size": 6144,
    "ssm.state_size": 128,
    "ssm.group_count": 16,
}


@pytest.fixture
def model(tmp_path):
    return write_tiny_hybrid(tmp_path / "tiny.gguf")


def shape(architecture, keys):
    header = {f"{architecture}.{key}": value for key, value in keys.items()}
    return shape_of({"general.architecture": architecture, **header}, Path("model.gguf"))


def test_the_header_agrees_with_ggufs_own_reader(model):
    fields = gguf.GGUFReader(model).fields
    expected = {key: field.contents() for key, field in fields.items() if "GGUF." not in key}
    assert read_header(model) == expected


def test_a_plain_model_keeps_kv_in_every_layer():
    plain = ModelShape(8192, 30 * 3 * 2 * 64 * 2, 0, 30, 30, width=576, head_size=64)
    assert shape("llama", PLAIN) == plain


def test_a_hybrid_keeps_kv_in_every_fourth_layer_and_a_state_in_the_rest():
    found = shape("qwen35", QWEN_27B)
    assert found.kv_bytes_per_token == 64 * KIB
    assert round(found.state_bytes / MIB) == 150


def test_layers_with_no_kv_heads_keep_no_kv():
    found = shape("jamba", PLAIN | {"attention.head_count_kv": [0, 0, 3] * 10})
    assert found.kv_bytes_per_token == 10 * 3 * 2 * 64 * 2


@pytest.mark.parametrize(
    "keys",
    [
        {"vision.block_count": 27},
        PLAIN | {"block_count": 2**31},
        PLAIN | {"block_count": math.inf},
        PLAIN | {"attention.head_count_kv": [3]},
    ],
)
def test_a_file_that_is_no_language_model_is_refused(keys):
    with pytest.raises(BadInput, match="does not describe a language model"):
        shape("clip", keys)


@pytest.mark.parametrize("content", [b"", b"<!DOCTYPE html>", b"version https://git-lfs"])
def test_another_kind_of_file_is_not_taken_for_a_model(model, content):
    model.write_bytes(content)
    with pytest.raises(BadInput, match="is not a GGUF file"):
        read_header(model)


@pytest.mark.parametrize("length", [4, 20, 500, 7000, 500_000, -1])
def test_a_file_cut_anywhere_is_refused(model, length):
    model.write_bytes(model.read_bytes()[:length])
    with pytest.raises(BadInput, match="cut short or damaged"):
        read_header(model)


def test_damage_to_the_header_is_refused_or_harmless_but_never_a_crash(model):
    chance, whole, refused = random.Random(0), model.read_bytes(), 0
    header = whole[: gguf.GGUFReader(model).data_offset]
    for _ in range(300):
        damaged = bytearray(header)
        damaged[chance.randrange(chance.choice([1200, len(header)]))] = chance.randrange(256)
        with model.open("r+b") as file:
            file.write(damaged)
        try:
            shape_of(read_header(model), model)
        except BadInput:
            refused += 1
    assert refused > 50
