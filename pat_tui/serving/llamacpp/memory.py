"""The memory that llama-server allocates for a model and its caches. Pure arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pat_tui.domain.experiment.options import KvType
from pat_tui.domain.inference.serving import Speculation
from pat_tui.domain.inference.shape import ModelShape

_Q8_SHARE = 34 / 64  # a block of 32 values takes 34 bytes, against 64 at f16
BATCH = 512  # tokens that llama-server evaluates at once
_F16, _F32, _INDEX = 2, 4, 4
_DRAFTED = 3  # llama-server's default
_PIPELINE_COPIES = 4  # of its inputs, on each card that holds a part of the layers


@dataclass(frozen=True)
class KvCache:
    """One pool of `tokens`, which this many `sequences` share."""

    sequences: int
    tokens: int
    kv_type: KvType


def bytes_per_token(shape: ModelShape, kv_type: KvType) -> float:
    return shape.kv_bytes_per_token * (_Q8_SHARE if kv_type == "q8_0" else 1)


def can_quantize(shape: ModelShape) -> bool:
    return shape.head_size % 32 == 0


def with_speculation(shape: ModelShape, speculation: Speculation) -> ModelShape:
    """Draft layers keep keys and values too, and the state is kept for each drafted token."""
    if speculation != "draft-mtp":
        return shape
    drafts = shape.kv_bytes_per_token * shape.draft_layers // max(1, shape.kv_layers)
    state = shape.state_bytes * (1 + _DRAFTED)
    return replace(shape, kv_bytes_per_token=shape.kv_bytes_per_token + drafts, state_bytes=state)


def cache_bytes(shape: ModelShape, cache: KvCache) -> int:
    kv = cache.tokens * bytes_per_token(shape, cache.kv_type)
    return int(kv) + cache.sequences * shape.state_bytes


def work_bytes(shape: ModelShape, cache: KvCache, masks: int = 1) -> int:
    """The buffers for one batch. The multiples of the width and the state are measured ones."""
    widths = 7 if shape.state_bytes else 5
    activations = BATCH * _F32 * (3 * shape.feed_forward + widths * shape.width)
    mask = cache.tokens * (BATCH * _F16 + cache.sequences * _INDEX)
    layer_state = shape.state_bytes // max(1, shape.layers - shape.kv_layers)
    return (
        activations + masks * mask + cache.sequences * (shape.vocabulary * _F32 + 2 * layer_state)
    )


def card_work_bytes(shape: ModelShape, cache: KvCache, cards: int) -> int:
    """The buffers for one batch, on each of a replica's cards."""
    work = work_bytes(shape, cache, _PIPELINE_COPIES if cards > 1 else 1)
    if cache.kv_type == "q8_0":  # CUDA's attention converts one layer of the pool to f16
        work += cache.tokens * shape.kv_bytes_per_token // max(1, shape.kv_layers)
    return work


def server_bytes(size: int, shape: ModelShape, cache: KvCache) -> int:
    return size + cache_bytes(shape, cache) + work_bytes(shape, cache)


def split_layers(
    size: int, shape: ModelShape, cache: KvCache, free: Sequence[int]
) -> tuple[int, ...] | None:
    """How many layers go on each card, filling them in turn. None if the cards cannot hold all.

    As in llama.cpp's --tensor-split, the output counts as a last layer. A layer cannot be divided,
    and in a large pool one that keeps keys and values takes gigabytes.
    """
    work = card_work_bytes(shape, cache, len(free))
    left = _layer_bytes(size, shape, cache)[::-1]
    counts = []
    for memory in free:
        room, count = float(memory - work), 0
        while left and left[-1] <= room:
            room, count = room - left.pop(), count + 1
        counts.append(count)
    return None if left else tuple(counts)


def _layer_bytes(size: int, shape: ModelShape, cache: KvCache) -> list[float]:
    """The input embedding stays on the host. It is counted all the same, as a margin."""
    output = min(size // 2, shape.vocabulary * shape.width)  # at up to 8 bits
    weights = (size - output) / (shape.layers + shape.draft_layers)
    kv = cache.tokens * bytes_per_token(shape, cache.kv_type) / max(1, shape.kv_layers)
    state = cache.sequences * shape.state_bytes / max(1, shape.layers - shape.kv_layers)
    # Layers with keys and values are evenly spaced, each after its recurrent ones.
    before = [number * shape.kv_layers // shape.layers for number in range(shape.layers + 1)]
    main = [weights + (kv if before[n + 1] > before[n] else state) for n in range(shape.layers)]
    return [*main, *[weights] * shape.draft_layers, output]
