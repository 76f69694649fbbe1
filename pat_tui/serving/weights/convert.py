"""Converting SmolLM2 or SmolLM3 from safetensors to a Q8_0 GGUF file, with no need for torch.

This module imports gguf and numpy, which are slow to load: import it only to convert.
"""

import json
import math
from collections.abc import Mapping, Sequence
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
INDEX = "model.safetensors.index.json"  # in place of TENSORS, where they are in several files
TEMPLATE = "chat_template.jinja"  # where tokenizer_config.json does not hold the template

_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_STORED = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_FIX = "pat converts only SmolLM2 and SmolLM3 models. For any other, name a GGUF file."


@dataclass(frozen=True)
class _Family:
    """`splitters` are the steps of its pre-tokenizer, and `splitting` llama.cpp's name for them."""

    architecture: gguf.MODEL_ARCH
    splitters: tuple[str, ...]
    splitting: str


_FAMILIES = {
    "llama": _Family(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm"),
    # Llama 3's tokenizer, which takes a word of its vocabulary whole, whatever the merges give.
    "smollm3": _Family(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "llama-bpe"),
}


@dataclass(frozen=True)
class _Tensor:
    name: str
    stored: str
    shape: tuple[int, ...]
    path: Path
    offset: int


def require_convertible(name: str, files: Mapping[str, Path]) -> None:
    """Needs only DESCRIPTIONS. Another family would convert, and then talk nonsense."""
    try:
        config, tokenizer, settings = (json.loads(files[f].read_bytes()) for f in DESCRIPTIONS)
        splitters = tuple(part["type"] for part in tokenizer["pre_tokenizer"]["pretokenizers"])
        known = _FAMILIES[config["model_type"]].splitters == splitters and _has_usual_rope(config)
        known = known and isinstance(settings, dict)
    except (LookupError, TypeError, ValueError):
        known = False
    if not known:
        raise BadInput(f"{name} does not have a SmolLM architecture and tokenizer", _FIX)


def _has_usual_rope(config: Mapping[str, Any]) -> bool:
    """llama.cpp leaves out the rotation in every fourth layer of SmolLM3, whatever a file says."""
    usual = [int(number % 4 != 0) for number in range(1, config["num_hidden_layers"] + 1)]
    return not config.get("rope_scaling") and config.get("no_rope_layers", usual) == usual


def has_template(files: Mapping[str, Path]) -> bool:
    """Whether DESCRIPTIONS hold the chat template, so that TEMPLATE is not needed."""
    return "chat_template" in json.loads(files["tokenizer_config.json"].read_bytes())


def tensor_files(name: str, index: Path) -> list[str]:
    """The files that an INDEX names."""
    try:
        return sorted(set(map(str, json.loads(index.read_bytes())["weight_map"].values())))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise BadInput(f"{name} could not be converted: {INDEX} is damaged", _FIX) from error


def convert(name: str, files: Mapping[str, Path], target: Path) -> None:
    """`files` maps the repository's names to paths. `target` appears whole, or never."""
    partial = target.with_name(target.name + ".part")
    config, tokenizer, settings = (json.loads(files[file].read_bytes()) for file in DESCRIPTIONS)
    family = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(partial, gguf.MODEL_ARCH_NAMES[family.architecture])
    try:
        try:
            writer.add_name(name)
            _describe_model(writer, config)
            _describe_tokenizer(writer, config, tokenizer, family)
            own = files.get(TEMPLATE)
            writer.add_chat_template(own.read_text("utf-8") if own else settings["chat_template"])
            shards = [path for file, path in files.items() if file.endswith(".safetensors")]
            tensors = [tensor for shard in shards for tensor in _list_tensors(shard)]
            _write(writer, config, family, tensors, f"Converting {name} to GGUF")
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
    family: _Family,
) -> None:
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        texts[added["id"]], kinds[added["id"]] = added["content"], kind
    numbers = range(config["vocab_size"])
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.splitting)
    writer.add_token_list([texts[number] for number in numbers])
    writer.add_token_types([kinds[number] for number in numbers])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the template writes <|im_start|> itself


def _write(
    writer: gguf.GGUFWriter,
    config: Mapping[str, Any],
    family: _Family,
    tensors: Sequence[_Tensor],
    title: str,
) -> None:
    """Holds one tensor in memory at a time."""
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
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
            values = _read(tensor)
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
    start = 8 + length
    return [
        _Tensor(name, entry["dtype"], tuple(entry["shape"]), path, start + entry["data_offsets"][0])
        for name, entry in entries.items()
        if name != "__metadata__"
    ]


def _read(tensor: _Tensor) -> NDArray[np.float32]:
    values = np.fromfile(
        tensor.path, _STORED[tensor.stored], math.prod(tensor.shape), offset=tensor.offset
    ).reshape(tensor.shape)
    if tensor.stored == "BF16":  # numpy has no such type; it is the top half of a float32
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32)


def _interleave(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head together; llama.cpp rotates neighbours."""
    return values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
