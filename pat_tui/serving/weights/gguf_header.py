"""Reading a GGUF file's header, and the model's shape from it.

gguf.GGUFReader is not used, since it makes several arrays for every token of the vocabulary, which
takes seconds, and refuses tensor types newer than itself.
"""

import math
import os
import re
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.shape import ModelShape

_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_MAX_LAYERS = 1024  # a longer array is a vocabulary's
_MAX_ENTRIES, _MAX_TOKENS, _MAX_TEXT = 2**17, 2**22, 2**26  # far above any model's
_F16, _F32 = 2, 4
# These keep KV in every fourth layer unless the header says otherwise.
_INTERLEAVED = ("qwen35", "qwen35moe", "qwen3next")


def shard_names(name: str) -> list[str]:
    """Every file of a split model, first to last, from the name of any one of them."""
    match = re.fullmatch(r"(.*)-\d{5}-of-(?!00000)(\d{5})\.gguf", name)
    if match is None:
        return [name]
    return [f"{match[1]}-{n:05}-of-{match[2]}.gguf" for n in range(1, int(match[2]) + 1)]


def read_header(path: Path) -> dict[str, Any]:
    """The metadata, with a `range` in place of each long array. Fails if a tensor is cut off."""
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise BadInput(
                f"{path} is not a GGUF file",
                "Give --model a preset's name, or a model in llama.cpp's GGUF format.",
            )
        try:
            return _HeaderReader(file).header()
        except (EOFError, ValueError, RecursionError) as error:
            raise BadInput(
                f"{path} is cut short or damaged", "Delete it and download it again."
            ) from error


def shape_of(header: Mapping[str, Any], path: Path) -> ModelShape:
    architecture = str(header.get("general.architecture"))
    fields = {key.removeprefix(f"{architecture}."): value for key, value in header.items()}
    if architecture in _INTERLEAVED:
        fields.setdefault("full_attention_interval", 4)
    try:
        return _shape(fields)
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise BadInput(
            f"{path} does not describe a language model",
            "Use the model's main GGUF file, not a projector (mmproj) or an adapter.",
        ) from error


def _shape(fields: Mapping[str, Any]) -> ModelShape:
    """Follows llama.cpp's llama_hparams. Sliding windows and latent attention take less."""
    # Layers that predict further tokens (MTP) come last, and have no place in the main cache.
    drafts = int(fields.get("nextn_predict_layers", 0))
    layers = int(fields["block_count"]) - drafts
    if not 0 < layers <= _MAX_LAYERS:
        raise ValueError(layers)

    def per_layer(value: Any) -> list[int]:
        return [int(value[n] if isinstance(value, list) else value) for n in range(layers)]

    heads = per_layer(fields.get("attention.head_count", 0))
    kv_heads = per_layer(fields.get("attention.head_count_kv", heads))
    if "attention.recurrent_layers" in fields:
        recurrent = per_layer(fields["attention.recurrent_layers"])
    elif interval := fields.get("full_attention_interval"):
        recurrent = [(n + 1) % interval != 0 for n in range(layers)]
    else:
        recurrent = [count == 0 for count in kv_heads]

    width = int(fields["embedding_length"]) // max(*heads, 1)
    sizes = [int(fields.get(f"attention.{part}_length", width)) for part in ("key", "value")]
    kept = sum(count for count, skip in zip(kv_heads, recurrent, strict=True) if not skip)
    kernel, inner, state, groups = (
        int(fields.get(f"ssm.{key}", 0))
        for key in ("conv_kernel", "inner_size", "state_size", "group_count")
    )
    layer_state = max(kernel - 1, 0) * (inner + 2 * groups * state) + state * inner
    feed_forward = per_layer(fields.get("feed_forward_length", 0))
    return ModelShape(
        trained_context=int(fields["context_length"]),
        kv_bytes_per_token=kept * sum(sizes) * _F16,
        state_bytes=sum(recurrent) * layer_state * _F32,
        layers=layers,
        kv_layers=layers - sum(recurrent),
        draft_layers=drafts,
        width=int(fields["embedding_length"]),
        feed_forward=max(feed_forward),
        head_size=math.gcd(*sizes),
        vocabulary=len(fields.get("tokenizer.ggml.tokens", ())),
    )


class _HeaderReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = os.fstat(file.fileno()).st_size

    def header(self) -> dict[str, Any]:
        if self._number("I") < 2:
            raise ValueError("llama.cpp no longer reads GGUF version 1")
        tensors, keys = self._number("Q"), self._number("Q")
        header = {self._text(): self._value(self._number("I")) for _ in self._count(keys)}
        data = max((self._tensor_end() for _ in self._count(tensors)), default=0)
        alignment = header.get("general.alignment", 32)
        if not isinstance(alignment, int) or alignment < 1:
            raise ValueError(alignment)
        if data and math.ceil(self._file.tell() / alignment) * alignment + data > self._size:
            raise EOFError
        return header

    def _tensor_end(self) -> int:
        from gguf.constants import GGML_QUANT_SIZES

        self._text()
        elements = math.prod(self._number("Q") for _ in self._count(self._number("I"), limit=8))
        kind, offset = self._number("I"), self._number("Q")
        block, size = GGML_QUANT_SIZES.get(kind, (1, 0))
        return int(offset + elements // block * size)

    def _value(self, kind: int) -> Any:
        if kind == _STRING:
            return self._text()
        if kind == _ARRAY:
            kind, count = self._number("I"), self._number("Q")
            values = [self._value(kind) for _ in self._count(count, _MAX_TOKENS)]
            return values if count <= _MAX_LAYERS else range(count)
        if kind not in _NUMBERS:
            raise ValueError(kind)
        return self._number(_NUMBERS[kind])

    def _count(self, count: int, limit: int = _MAX_ENTRIES) -> range:
        """A damaged count or length must not fill the memory."""
        if count > min(limit, self._size):
            raise EOFError
        return range(count)

    def _text(self) -> str:
        length = len(self._count(self._number("Q"), _MAX_TEXT))
        return self._read(length).decode(errors="replace")

    def _number(self, code: str) -> Any:
        return struct.unpack(f"<{code}", self._read(struct.calcsize(f"<{code}")))[0]

    def _read(self, count: int) -> bytes:
        if len(data := self._file.read(count)) < count:
            raise EOFError
        return data
