import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pat_tui.catalog.presets import presets
from pat_tui.domain.errors import BadInput
from pat_tui.domain.machine import Gpu
from pat_tui.domain.units import GIB, MIB
from pat_tui.serving.llamacpp.memory import KvCache, server_bytes, split_layers
from pat_tui.serving.llamacpp.placement import Hardware, PlacementRequest, place
from tests.support.bare_server import bare_server

QWEN = presets()["qwen3.8-27b"]
SIZE, SHAPE, CONTEXT = QWEN.size, QWEN.shape, QWEN.context


def plan(*sizes, agents=100, memory=128, **requested):
    gpus = [Gpu(n, f"GPU-{n}", "Card", 0, 0, int(size * GIB)) for n, size in enumerate(sizes)]
    machine = Hardware(gpus, 8, memory * GIB, 64 * GIB, 1000 * GIB)
    return place(SIZE, SHAPE, machine, PlacementRequest(agents, CONTEXT, **requested))


def devices(placement):
    return [replica.devices for replica in placement.replicas]


@pytest.mark.parametrize(
    ("cards", "groups", "slots"),
    [
        ([24], ["GPU 0"], 2),
        ([24, 24], ["GPU 0+1"], 10),
        ([21, 24], ["GPU 1+0"], 8),
        ([24] * 4, ["GPU 0+2", "GPU 1+3"], 20),
        ([80], ["GPU 0"], 24),
        ([48, 48], ["GPU 0", "GPU 1"], 24),
        ([48, 24, 8], ["GPU 0", "GPU 1+2"], 16),
        ([16] * 5, ["GPU 0+2+4", "GPU 1+3"], 12),
    ],
)
def test_every_card_is_used_and_grouped_for_throughput(cards, groups, slots):
    placement = plan(*cards)
    assert (devices(placement), placement.context, placement.kv_type) == (groups, CONTEXT, "f16")
    assert sum(replica.half_full_slots(CONTEXT) for replica in placement.replicas) >= slots


@settings(max_examples=25, derandomize=True, database=None, deadline=None)
@given(
    cards=st.lists(st.floats(0.1, 96), min_size=1, max_size=4),
    agents=st.integers(1, 200),
    kv_type=st.sampled_from([None, "f16", "q8_0"]),
)
def test_what_is_placed_fits_each_card_and_holds_a_whole_context(cards, agents, kv_type):
    try:
        placement = plan(*cards, agents=agents, kv_type=kv_type)
    except BadInput:
        assert sum(card - 2 for card in cards if card > 3) < 19
        return
    used = [uuid for replica in placement.replicas for uuid in replica.gpus]
    assert len(set(used)) == len(used)
    for replica in placement.replicas:
        free = [int(cards[int(uuid[4:])] * GIB) - GIB for uuid in replica.gpus]
        cache = KvCache(replica.sequences, replica.kv_tokens, placement.kv_type)
        assert split_layers(SIZE, SHAPE, cache, free)
        assert server_bytes(SIZE, SHAPE, cache) <= sum(free)
        assert replica.kv_tokens >= placement.context
        assert 1 <= replica.slots <= replica.sequences <= agents
        assert sum(replica.layers) in (0, SHAPE.layers + 1)


def test_few_agents_get_a_card_each_and_no_more_slots_than_they_can_use():
    assert [(r.devices, r.sequences) for r in plan(80, 80, agents=6).replicas] == [
        ("GPU 0", 3),
        ("GPU 1", 3),
    ]
    assert devices(plan(24, 24, agents=1)) == ["GPU 0"]


def test_a_card_with_no_room_for_a_layer_is_left_out():
    assert devices(plan(24, 1)) == ["GPU 0"]


def test_an_8_bit_cache_is_chosen_before_the_context_is_shortened():
    assert (plan(22).kv_type, plan(22).context) == ("q8_0", CONTEXT)
    assert plan(22, kv_type="f16").context == CONTEXT // 2
    quantized, usual = (plan(48, kv_type=kv).replicas[0] for kv in ("q8_0", "f16"))
    assert 1.3 < quantized.kv_tokens / usual.kv_tokens < 64 / 34


def test_the_context_is_shortened_only_if_the_user_named_none():
    assert plan(20).context == 16_384
    with pytest.raises(BadInput, match="Lower --slots or --context"):
        plan(20, context=32_768)


def test_named_slots_and_replicas_are_kept_or_refused():
    assert [(r.slots, r.devices) for r in plan(24, 24, slots=3, replicas=2).replicas] == [
        (3, "GPU 0"),
        (3, "GPU 1"),
    ]
    with pytest.raises(BadInput, match="cannot hold 2 replicas"):
        plan(16, 16, replicas=2)


def test_a_model_too_large_for_the_gpus_is_refused_and_not_put_on_the_cpu():
    with pytest.raises(BadInput, match="the GPUs have 8 GiB free"):
        plan(8)


def test_on_the_cpu_half_of_the_memory_is_left_for_containers():
    (replica,) = plan(memory=40).replicas
    cache = KvCache(replica.sequences, replica.kv_tokens, "f16")
    assert replica.slots > 1
    assert server_bytes(0, SHAPE, cache) <= (40 * GIB - SIZE) / 2


def test_the_caches_of_all_replicas_fit_in_shared_memory():
    assert plan(48, 48).cache_ram == 24 * GIB
    assert plan(48, 48, cache_ram=100 * GIB).cache_ram == 32 * GIB


@pytest.mark.parametrize("model", ["small_model", "hybrid_model"])
@pytest.mark.parametrize("cache", [KvCache(1, 4096, "f16"), KvCache(16, 32_768, "q8_0")])
async def test_the_arithmetic_is_within_5_percent_of_what_the_server_allocates(
    model, cache, request, tmp_path
):
    found, log = request.getfixturevalue(model), tmp_path / "log"
    options = ["-np", cache.sequences, "-c", cache.tokens, "-kvu", "-lv", 4, "-fit", "off"]
    options += ["-ctk", cache.kv_type, "-ctv", cache.kv_type, "--no-warmup"]
    options += ["--no-repack"]  # with AMX, a CPU gets a second copy of the weights, and a GPU none
    async with bare_server(found.path, log, *map(str, options)):
        pass
    allocated = sum(map(float, re.findall(r"buffer size *= *([\d.]+) MiB", log.read_text())))
    assert server_bytes(found.size, found.shape, cache) / MIB == pytest.approx(allocated, rel=0.05)


def test_a_presets_shape_is_that_of_its_weights(small_model):
    assert presets()["smollm2-135m"].shape == small_model.shape
    assert all(preset.shape for preset in presets().values())
