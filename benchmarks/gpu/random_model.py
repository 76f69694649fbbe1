"""Writing a random-weight model of any size, about as fast as the disk allows.

Each of the benchmarks' words is one token, and other text takes about one for each byte. The model
writes only capital letters, which never merge, so its replies come back as the same tokens.
"""

import string
from dataclasses import dataclass, replace

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from gguf.vocab import bytes_to_unicode

from benchmarks.workload import WORDS
from pat_tui.host.progress import step
from tests.support.tiny_model import TEMPLATE, describe_model, layer_tensors

_CONTROLS = ("<|im_start|>", "<|im_end|>")
_TAGS = ("<think>", "</think>", "<tool_response>", "</tool_response>")
_ROLES = ("system", "user", "assistant")
_WRITTEN = [ord(letter) for letter in string.ascii_uppercase]  # a byte's token is its value
_LOGIT_DEVIATION, _OTHER_LOGIT_DEVIATION = 4.0, 0.01
_TILE_BLOCKS = 16_411  # a prime, so that a matrix has this many different rows


@dataclass(frozen=True)
class _Matrix:
    """Of random values around 0."""

    rows: int
    columns: int
    deviation: float
    type: Type = Type.Q8_0

    @property
    def byte_shape(self):
        return gguf.quant_shape_to_byte_shape((self.rows, self.columns), self.type)

    def values(self, random):
        """One run of random blocks, repeated."""
        return np.resize(_blocks(self.type, self.deviation, random), self.byte_shape)


def write_model(path, size, quantised=True):
    """`size` is a tiny_model.Dimensions. The file is the same every time."""
    random, draft = np.random.default_rng(0), path.with_suffix(".part")
    tensors = _tensors(size, random)
    for name, tensor in tensors.items():
        if isinstance(tensor, _Matrix) and not quantised:
            tensors[name] = replace(tensor, type=Type.F16)
    writer = _write_header(draft, size, tensors)
    with step(f"Writing {path.name}") as show:
        for done, (name, tensor) in enumerate(tensors.items()):
            values = tensor.values(random) if isinstance(tensor, _Matrix) else tensor
            if name == "output.weight":
                letters = replace(
                    tensor, rows=len(_WRITTEN), deviation=_LOGIT_DEVIATION * size.width**-0.5
                )
                values[_WRITTEN] = letters.values(random)
            writer.write_tensor_data(values)
            show(done / len(tensors))
    writer.close()
    return draft.replace(path)


def write_sparse_model(path, size):
    """The same header and file size, with a hole in place of the weights."""
    writer = _write_header(path, size, _tensors(size, np.random.default_rng(0)))
    (file,), (infos,) = writer.fout, writer.tensors
    parts = (file.tell(), *(info.nbytes for info in infos.values()))
    file.truncate(sum(writer.ggml_pad(part, writer.data_alignment) for part in parts))
    writer.close()
    return path


def _tensors(size, random):
    """Q4_K, Q6_K and Q8_0, mixed so that the 27B's file is as large as its preset's."""

    def reads(rows):
        return _Matrix(rows, size.width, size.width**-0.5)

    def writes(columns):  # all layers together add about as much as the embedding
        return _Matrix(size.width, columns, (columns * size.layers) ** -0.5)

    quiet = _OTHER_LOGIT_DEVIATION * size.width**-0.5
    tensors = {
        "token_embd.weight": _Matrix(size.vocabulary, size.width, 1.0, Type.Q4_K),
        "output.weight": _Matrix(size.vocabulary, size.width, quiet, Type.Q6_K),
        "output_norm.weight": np.ones(size.width),
        **layer_tensors(size, random, reads, writes),
    }
    for name, tensor in tensors.items():
        if not isinstance(tensor, _Matrix):
            tensors[name] = tensor.astype(np.float32)
        elif ".ffn_" in name:
            tensors[name] = replace(tensor, type=Type.Q4_K)
    return tensors


def _blocks(kind, deviation, random):
    """Any bytes make a valid block, except its f16 factors, which are set for this deviation."""

    def f16(*values):
        return np.array(values, "<f2").view(np.uint8)

    if kind == Type.F16:
        return f16(*random.normal(0, deviation, 16 * _TILE_BLOCKS + 1))
    blocks = random.integers(256, size=(_TILE_BLOCKS, gguf.GGML_QUANT_SIZES[kind][1]), dtype="u1")
    four_bits, six_bits, eight_bits = (2**bits / 12**0.5 for bits in (4, 6, 8))  # their deviations
    if kind == Type.Q4_K:  # d * scale * q - dmin * minimum, with each scale and minimum at 63
        factor = deviation / (63 * four_bits)
        blocks[:, :4], blocks[:, 4:16] = f16(factor, 7.5 * factor), 0xFF
    elif kind == Type.Q6_K:  # d * scale * (q - 32), with each scale at 1
        blocks[:, -18:-2], blocks[:, -2:] = 1, f16(deviation / six_bits)
    else:  # d * q
        blocks[:, :2] = f16(deviation / eight_bits)
    return blocks


def _write_header(path, size, tensors):
    writer = gguf.GGUFWriter(path, "qwen35")
    writer.add_name("random-weights")
    describe_model(writer, size)
    _describe_tokenizer(writer, size.vocabulary)
    writer.add_chat_template(TEMPLATE)
    for name, tensor in tensors.items():
        if isinstance(tensor, _Matrix):
            rows, row_bytes = shape = tensor.byte_shape
            writer.add_tensor_info(name, shape, np.uint8, rows * row_bytes, tensor.type)
        else:
            writer.add_tensor_info(name, tensor.shape, tensor.dtype, tensor.nbytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    return writer


def _describe_tokenizer(writer, vocabulary):
    """Any two neighbouring parts of a word merge, so it ends as one token in whatever order."""
    letters = bytes_to_unicode()
    words = [letters[ord(" ")] + word for word in (*WORDS, *_ROLES)]
    parts = sorted({w[a:b] for w in words for b in range(len(w) + 1) for a in range(b - 1)})
    kinds = dict.fromkeys([*(letters[byte] for byte in range(256)), *parts], gguf.TokenType.NORMAL)
    kinds |= dict.fromkeys(_CONTROLS, gguf.TokenType.CONTROL)
    kinds |= dict.fromkeys(_TAGS, gguf.TokenType.USER_DEFINED)
    kinds |= {f"unused{n}": gguf.TokenType.NORMAL for n in range(vocabulary - len(kinds))}
    tokens = list(kinds)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list(tokens)
    writer.add_token_types(list(kinds.values()))
    writer.add_token_merges([f"{p[:n]} {p[n:]}" for p in parts for n in range(1, len(p))])
    writer.add_bos_token_id(tokens.index(_CONTROLS[0]))
    writer.add_eos_token_id(tokens.index(_CONTROLS[1]))
    writer.add_add_bos_token(False)
