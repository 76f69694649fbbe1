"""Converting SmolLM2 or SmolLM3 from safetensors to a Q8_0 GGUF file, with no need for torch.

This module imports gguf and numpy, which are slow to load: import it only to convert.
"""

import json
import math
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.domain.inference.model import Source
from pat_tui.host.progress import step
from pat_tui.serving.weights.download import NoSuchFile, download, download_folder, find_download

_CONFIG_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_TENSORS = "model.safetensors"
_INDEX = "model.safetensors.index.json"  # in place of _TENSORS, where they are in several files
_TEMPLATE = "chat_template.jinja"  # where tokenizer_config.json does not hold the template
_Q8_0 = gguf.GGMLQuantizationType.Q8_0
_FIX = "pat converts only SmolLM2 and SmolLM3 models. For any other, name a GGUF file."


@dataclass(frozen=True)
class _ModelFamily:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer_steps: tuple[str, ...]
    pre_tokenizer: str  # llama.cpp's name for those steps


_FAMILIES = {
    "llama": _ModelFamily(gguf.MODEL_ARCH.LLAMA, ("Digits", "ByteLevel"), "smollm"),
    # Llama 3's tokenizer, which takes a word of its vocabulary whole, whatever the merges give.
    "smollm3": _ModelFamily(gguf.MODEL_ARCH.SMOLLM3, ("Split", "ByteLevel"), "llama-bpe"),
}


def convert(source: Source, target: Path) -> None:
    """Downloads and converts the model. `target` appears whole, or not at all."""
    repo, get = source.repo, partial(download, source.repo, revision=source.revision)
    try:
        config, tokenizer, settings = (json.loads(get(name).read_bytes()) for name in _CONFIG_FILES)
        steps = tuple(part["type"] for part in tokenizer["pre_tokenizer"]["pretokenizers"])
        family = _FAMILIES[config["model_type"]]
        known = steps == family.pre_tokenizer_steps and _has_usual_rope(config)
    except (LookupError, TypeError, ValueError):
        known = False
    if not known or not isinstance(settings, dict):  # it would convert, and then talk nonsense
        raise BadInput(f"{repo} does not have a SmolLM architecture and tokenizer", _FIX)

    jinja_file = None if "chat_template" in settings else get(_TEMPLATE)
    shards = {name: get(name) for name in _shard_names(source)}
    part = target.with_name(target.name + ".part")
    try:
        with closing(gguf.GGUFWriter(part, gguf.MODEL_ARCH_NAMES[family.architecture])) as writer:
            writer.add_name(repo)
            _describe_model(writer, config)
            _describe_tokenizer(writer, config, tokenizer, family)
            template = jinja_file.read_text("utf-8") if jinja_file else settings["chat_template"]
            writer.add_chat_template(template)
            _write(writer, config, family, _tensors(shards.values()), f"Converting {repo} to GGUF")
        part.replace(target)
    except (LookupError, NotImplementedError, TypeError, ValueError, gguf.QuantError) as error:
        raise BadInput(f"{repo} could not be converted: {error!r}", _FIX) from error
    except OSError as error:
        raise PatError(
            f"could not write {target}: {error.strerror or error}",
            "Make room there, or set PAT_CACHE to a folder on a larger disk.",
        ) from error
    finally:
        part.unlink(missing_ok=True)
    # Only pat's own downloads are deleted, and nothing in the user's Hugging Face cache.
    for name in (*_CONFIG_FILES, _TEMPLATE, _INDEX, *shards):
        (download_folder(repo, source.revision) / name).unlink(missing_ok=True)


def _has_usual_rope(config: Mapping[str, Any]) -> bool:
    """llama.cpp leaves out the rotation in every fourth layer of SmolLM3, whatever a file says."""
    usual = [int(number % 4 != 0) for number in range(1, config["num_hidden_layers"] + 1)]
    return not config.get("rope_scaling") and config.get("no_rope_layers", usual) == usual


def _shard_names(source: Source) -> list[str]:
    """The repository's safetensors files."""
    if not find_download(source.repo, _INDEX, source.revision):
        with suppress(NoSuchFile):
            download(source.repo, _TENSORS, source.revision)
            return [_TENSORS]
    index = download(source.repo, _INDEX, source.revision)
    try:
        return sorted(set(map(str, json.loads(index.read_bytes())["weight_map"].values())))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{source.repo} could not be converted: {_INDEX} is damaged"
        raise BadInput(cause, _FIX) from error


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
    family: _ModelFamily,
) -> None:
    texts = {number: text for text, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(texts, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        texts[added["id"]], kinds[added["id"]] = added["content"], kind
    numbers = range(config["vocab_size"])
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list([texts[number] for number in numbers])
    writer.add_token_types([kinds[number] for number in numbers])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the template writes <|im_start|> itself


def _write(
    writer: gguf.GGUFWriter,
    config: Mapping[str, Any],
    family: _ModelFamily,
    tensors: Mapping[str, gguf.LocalTensor],
    title: str,
) -> None:
    """Writes the header, then the tensors, with one in memory at a time."""
    names = gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"])
    for name, tensor in tensors.items():
        if not (gguf_name := names.get_name(name, try_suffixes=(".weight",))):
            raise ValueError(f"unknown tensor {name}")
        kind = _Q8_0 if len(tensor.shape) == 2 else gguf.GGMLQuantizationType.F32
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(gguf_name, tensor.shape, np.dtype(np.float32), size, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    with step(title) as show:
        for done, (name, tensor) in enumerate(tensors.items(), start=1):
            stored = tensor.mmap_bytes().reshape(*tensor.shape[:-1], -1)
            values = gguf.dequantize(stored, gguf.GGMLQuantizationType[tensor.dtype])
            values = values.reshape(tensor.shape)  # fails if the file's header is inconsistent
            if name.endswith("q_proj.weight"):
                values = _interleave(values, config["num_attention_heads"])
            elif name.endswith("k_proj.weight"):
                values = _interleave(values, config["num_key_value_heads"])
            writer.write_tensor_data(gguf.quantize(values, _Q8_0) if values.ndim == 2 else values)
            show(done / len(tensors))


def _tensors(shards: Iterable[Path]) -> dict[str, gguf.LocalTensor]:
    """In the order in which they are stored, on which the converted file's hash depends."""
    tensors: dict[str, gguf.LocalTensor] = {}
    for shard in shards:
        by_name = gguf.SafetensorsLocal(shard).tensors
        tensors.update(sorted(by_name.items(), key=lambda item: item[1].data_range.offset))
    return tensors


def _interleave(values: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers rotates the two halves of a head together; llama.cpp rotates neighbours."""
    return values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
