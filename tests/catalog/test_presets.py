import re

import pytest

from pat_tui.catalog.presets import DEMO_PRESET, find_preset, hosted_presets, presets
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.model import best_preset
from pat_tui.domain.units import GIB
from pat_tui.host.folders import bundled_folder


def test_every_preset_loads_smallest_first():
    found = presets()
    assert set(found) == {file.stem for file in (bundled_folder() / "models").glob("*.toml")}
    sizes = [preset.size for preset in found.values()]
    assert sizes == sorted(sizes)
    assert not found[DEMO_PRESET].needs_gpu


@pytest.mark.parametrize("preset", presets().values(), ids=presets())
def test_a_preset_leaves_room_for_its_weights_and_its_replies(preset):
    assert preset.size < preset.memory
    assert preset.reply_tokens <= preset.context // 2
    assert preset.reasoning_tokens or preset.name.startswith("smollm2")
    assert preset.sampling.temperature > 0, "teammates that sample greedily would all act alike"
    assert preset.source.file or re.fullmatch("[0-9a-f]{40}", preset.source.revision)


@pytest.mark.parametrize(
    ("gpu", "host", "name"),
    [
        (80, 4, "qwen3.8-27b"),
        (23.5, 256, "qwen3.8-27b"),  # what a card of 24 GiB has free
        (15, 256, "qwen3.5-9b"),
        (7, 256, "qwen3.5-4b"),
        (5.5, 256, "smollm3-3b"),
        (0, 5.5, "smollm2-360m"),
        (0, 256, "smollm2-1.7b"),
        (0, 3, "smollm2-360m"),
        (0, 0, "smollm2-135m"),
    ],
)
def test_the_best_preset_is_the_largest_that_the_machine_can_run(gpu, host, name):
    assert best_preset(list(presets().values()), gpu * GIB, host * GIB).name == name


@pytest.mark.parametrize("preset", hosted_presets().values(), ids=hosted_presets())
def test_a_hosted_preset_is_encrypted_and_dates_its_prices(preset):
    assert preset.server.url.startswith("https://")
    assert preset.prices.date or preset.prices.until
    assert preset.prices.cached < preset.prices.input < preset.prices.output


def test_a_users_file_is_a_preset_of_either_kind(tmp_path):
    for preset in ("smollm2-135m", "hosted/gpt-5.6-sol"):
        file = bundled_folder() / "models" / f"{preset}.toml"
        (mine := tmp_path / "mine.toml").write_text(file.read_text())
        assert find_preset(str(mine)) == find_preset(file.stem).model_copy(update={"name": "mine"})
    mine.write_text('[server]\nurl = "http://host/v1"\nmodle = "x"')
    with pytest.raises(BadInput, match="Did you mean model"):
        find_preset(str(mine))


def test_a_preset_may_quote_its_numbers_and_capitalize_its_api(tmp_path):
    (mine := tmp_path / "mine.toml").write_text(
        'reasoning_tokens = "100"\n[server]\nurl = "http://host/v1"\napi = "Responses"\n'
        '[prices]\ninput = "2.5"\noutput = 10\n'
    )
    preset = find_preset(str(mine))
    assert (preset.reasoning_tokens, preset.prices.input) == (100, 2.5)
    assert preset.server.api == "responses"
    mine.write_text(mine.read_text().replace("2.5", "2,5"))
    with pytest.raises(BadInput, match="'2,5' is not a number of dollars"):
        find_preset(str(mine))


def test_a_users_template_is_found_beside_the_preset_and_checked_at_once(tmp_path):
    (mine := tmp_path / "mine.toml").write_text(
        (bundled_folder() / "models/smollm3-3b.toml").read_text()
    )
    with pytest.raises(BadInput, match=r"smollm3-3b\.jinja is missing"):
        find_preset(str(mine))
    (template := tmp_path / "smollm3-3b.jinja").write_text("chatml")
    with pytest.raises(BadInput, match="is not a chat template"):
        find_preset(str(mine))
    template.write_text("{{ messages }}")
    assert find_preset(str(mine)).template == template
    mine.write_text(mine.read_text().replace("reply_tokens = 4096", "reply_tokens = 2048"))
    with pytest.raises(BadInput, match="reasoning_tokens: should be under reply_tokens"):
        find_preset(str(mine))
