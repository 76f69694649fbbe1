import json

import gguf
import numpy as np
import pytest

from pat_tui.catalog.presets import presets
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.model import Source
from pat_tui.serving.weights.model_files import fetch, is_fetched
from tests.support.bare_server import bare_server, post
from tests.support.hub import REPO, stand_in_hub

SOURCE = Source(repo=REPO)
CONFIG = {
    "model_type": "llama",
    "vocab_size": 4,
    "max_position_embeddings": 2048,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10_000,
    "bos_token_id": 3,
    "eos_token_id": 3,
}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 3, "content": "<|end|>", "special": True}],
}


def safetensors(tensors):
    entries, data = {"__metadata__": {}}, b""
    for name, values in tensors.items():
        stored = (values.astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(stored)]
        entries[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        data += stored
    header = json.dumps(entries).encode()
    return len(header).to_bytes(8, "little") + header + data


@pytest.fixture
def hub(tmp_path, monkeypatch):
    def numbered(rows):
        return np.repeat(np.arange(rows)[:, None], 32, axis=1)

    tensors = {
        "model.norm.weight": np.full(32, -1.5),
        "model.layers.0.self_attn.q_proj.weight": numbered(32),
        "model.layers.0.self_attn.k_proj.weight": numbered(8),
        "model.layers.0.self_attn.v_proj.weight": numbered(8),
    }
    with stand_in_hub(tmp_path, monkeypatch) as hub:
        hub.files = {
            "config.json": json.dumps(CONFIG).encode(),
            "tokenizer.json": json.dumps(TOKENIZER).encode(),
            "tokenizer_config.json": b'{"chat_template": "{{ messages }}"}',
            "model.safetensors": safetensors(tensors),
        }
        yield hub


def test_conversion_interleaves_each_head_of_the_queries_and_keys(hub):
    tensors = {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type)
        for tensor in gguf.GGUFReader(fetch(SOURCE).path).tensors
    }
    rows = {part: tensors[f"blk.0.attn_{part}.weight"][:8, 0].round().tolist() for part in "qkv"}
    assert rows["q"] == rows["k"] == [0, 2, 1, 3, 4, 6, 5, 7]
    assert rows["v"] == list(range(8))
    assert tensors["output_norm.weight"].tolist() == [-1.5] * 32


def test_a_model_is_converted_once_and_its_safetensors_are_not_kept(hub, tmp_path):
    assert fetch(SOURCE) == fetch(SOURCE)
    assert len(hub.transfers) == len(hub.files)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_smollm3_is_converted_from_its_shards_and_its_template_file(hub, tmp_path):
    shards = {
        f"model-{n}.safetensors": f"model.layers.0.mlp.{n}_proj.weight" for n in ("up", "down")
    }
    splitters = {"pretokenizers": [{"type": "Split"}, {"type": "ByteLevel"}]}
    described = {
        "config.json": CONFIG | {"model_type": "smollm3", "no_rope_layers": [1]},
        "tokenizer.json": TOKENIZER | {"pre_tokenizer": splitters},
        "tokenizer_config.json": {},
        "model.safetensors.index.json": {"weight_map": {t: file for file, t in shards.items()}},
    }
    hub.files = {name: json.dumps(value).encode() for name, value in described.items()}
    hub.files["chat_template.jinja"] = b"{{ messages[0] }}"
    for value, (file, tensor) in enumerate(shards.items(), start=1):
        hub.files[file] = safetensors({tensor: np.full((1, 32), value)})
    model = gguf.GGUFReader(fetch(SOURCE).path)
    keys = ("general.architecture", "tokenizer.ggml.pre", "tokenizer.chat_template")
    assert [model.fields[key].contents() for key in keys] == [
        "smollm3",
        "llama-bpe",
        "{{ messages[0] }}",
    ]
    values = {t.name: round(gguf.dequantize(t.data, t.tensor_type).mean()) for t in model.tensors}
    assert values == {"blk.0.ffn_up.weight": 1, "blk.0.ffn_down.weight": 2}
    assert not list(tmp_path.rglob("*.safetensors"))


@pytest.mark.parametrize(
    "change",
    [
        {"model_type": "qwen2"},
        {"model_type": "smollm3"},  # with SmolLM2's tokenizer
        {"rope_scaling": {"factor": 8}},
        {"no_rope_layers": [0]},
    ],
)
def test_another_family_is_refused_before_its_weights_are_downloaded(hub, change):
    hub.files["config.json"] = json.dumps(CONFIG | change).encode()
    with pytest.raises(BadInput, match="converts only SmolLM2"):
        fetch(SOURCE)
    assert "model.safetensors" not in [name for name, _, _ in hub.transfers]


@pytest.mark.parametrize("length", [0, 20, -10])
def test_a_failed_conversion_leaves_no_model_behind(hub, tmp_path, length):
    hub.files["model.safetensors"] = hub.files["model.safetensors"][:length]
    with pytest.raises(BadInput, match="could not be converted"):
        fetch(SOURCE)
    assert not is_fetched(SOURCE)
    assert not list(tmp_path.rglob("*.part"))


async def test_the_converted_smollm2_talks_sense_on_the_real_server(tmp_path):
    weights = fetch(presets()["smollm2-135m"].source)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    async with bare_server(weights.path, tmp_path / "server.log", "-c", "512", "-np", "1") as http:
        answer = await post(
            http, "/v1/chat/completions", messages=question, temperature=0, max_tokens=10
        )
    assert "The capital of France is Paris" in answer["choices"][0]["message"]["content"]
