"""Converting SmolLM2 from safetensors to a Q8_0 GGUF file, with no need for torch.

This module imports gguf and numpy, which are slow to load: import it only to convert.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.host.progress import step

DESCRIPTIONS = ("config.json", "tokenizer.json", "tokenizer_config.json")
TENSORS = "model.safetensors"

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_FIX = "pat converts only SmolLM2 models. For any other, name a GGUF file."


@dataclass(frozen=True)
class _Tensor:
    name: str
    stored: str
    shape: tuple[int, ...]
    offset: int


def require_convertible(name: str, files: Mapping[str, Path]) -> None:
    """Needs only the small files. Another family would convert, and then talk nonsense."""
    try:
        config, tokenizer = (json.loads(files[file].read_bytes()) for file in DESCRIPTIONS[:2])
        splitters = [part["type"] for part in tokenizer["pre_tokenizer"]["pretokenizers"]]
        plain = config["model_type"] == "llama" and not config.get("rope_scaling")
    except (LookupError, TypeError, ValueError):
        plain, splitters = False, []
    if not plain or splitters != ["Digits", "ByteLevel"]:
        raise BadInput(f"{name} does not have SmolLM2's architecture and tokenizer", _FIX)


def convert(name: str, files: Mapping[str, Path], target: Path) -> None:
    """`files` maps DESCRIPTIONS and TENSORS to their paths. `target` appears whole, or never."""
    partial = target.with_name(target.name + ".part")
    writer = gguf.GGUFWriter(partial, "llama")
    try:
        try:
            config, tokenizer, settings = (json.loads(files[f].read_bytes()) for f in DESCRIPTIONS)
            writer.add_name(name)
            _describe_model(writer, config)
            _describe_tokenizer(writer, config, tokenizer, settings)
            _write(writer, config, files[TENSORS], f"Converting {name} to GGUF")
        finally:
            writer.close()
        partial.replace(target)
    except (LookupError, TypeError, ValueError, gguf.QuantError) as error:
        raise BadInput(f"{name} could not be converted: {error!r}", _FIX) from error
    except OSError as error:
        raise PatError(
            f"could not write {target}: {error.strerror or error}",
            "Make room there, or set PAT_CACHE to a folder on a larger disk.",
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _describe_model(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter,
    config: Mapping[str, Any],
    tokenizer: Mapping[str, Any],
    settings: Mapping[str, Any],
) -> None:
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        texts[added["id"]], kinds[added["id"]] = added["content"], kind
    numbers = range(config["vocab_size"])
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([texts[number] for number in numbers])
    writer.add_token_types([kinds[number] for number in numbers])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the template writes <|im_start|> itself
    writer.add_chat_template(settings["chat_template"])


def _write(writer: gguf.GGUFWriter, config: Mapping[str, Any], path: Path, title: str) -> None:
    """Holds one tensor in memory at a time."""
    tensors = _list_tensors(path)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise ValueError(f"unknown tensor {tensor.name}")
        kind = _Q8_0 if len(tensor.shape) == 2 else gguf.GGMLQuantizationType.F32
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with step(title) as show:
        for done, tensor in enumerate(tensors, start=1):
            values = _read(path, tensor)
            if tensor.name.endswith("q_proj.weight"):
                values = _interleave(values, config["num_attention_heads"])
            elif tensor.name.endswith("k_proj.weight"):
                values = _interleave(values, config["num_key_value_heads"])
            writer.write_tensor_data(gguf.quantize(values, _Q8_0) if values.ndim == 2 else values)
            show(done / len(tensors))


def _list_tensors(path: Path) -> list[_Tensor]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        entries = json.loads(file.read(min(length, path.stat().st_size)))
    return [
        _Tensor(name, entry["dtype"], tuple(entry["shape"]), 8 + length + entry["data_offsets"][0])
        for name, entry in entries.items()
        if name != "__metadata__"
    ]


def _read(path: Path, tensor: _Tensor) -> NDArray[np.float32]:
    values = np.fromfile(
        path, _STORED[tensor.stored], math.prod(tensor.shape), offset=tensor.offset
    ).reshape(tensor.shape)
    if tensor.stored == "BF16":  # numpy has no such type; it is the top half of a float32
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _interleave(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head together; llama.cpp rotates neighbours."""
    return values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
