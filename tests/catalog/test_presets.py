import re

import pytest

from pat_tui.catalog.presets import DEMO_PRESET, presets
from pat_tui.domain.model import best_preset
from pat_tui.domain.units import GIB
from pat_tui.host.folders import bundled_folder


def test_every_preset_loads_smallest_first():
    found = presets()
    assert set(found) == {file.stem for file in (bundled_folder() / "models").iterdir()}
    sizes = [preset.size for preset in found.values()]
    assert sizes == sorted(sizes)
    assert not found[DEMO_PRESET].needs_gpu


@pytest.mark.parametrize("preset", presets().values(), ids=presets())
def test_a_preset_leaves_room_for_its_weights_and_its_replies(preset):
    assert preset.size < preset.memory
    assert preset.reply_tokens <= preset.context // 2
    assert preset.sampling.temperature > 0, "teammates that sample greedily would all act alike"
    assert preset.source.file or re.fullmatch("[0-9a-f]{40}", preset.source.revision)


@pytest.mark.parametrize(
    ("gpu", "host", "name"),
    [
        (80, 4, "qwen3.8-27b"),
        (23, 256, "qwen3.5-9b"),
        (7, 256, "qwen3.5-4b"),
        (0, 256, "smollm2-1.7b"),
        (0, 3, "smollm2-360m"),
        (0, 0, "smollm2-135m"),
    ],
)
def test_the_best_preset_is_the_largest_that_the_machine_can_run(gpu, host, name):
    assert best_preset(list(presets().values()), gpu * GIB, host * GIB).name == name
