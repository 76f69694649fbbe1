import pytest

from pat_tui.analysis import TokenPrices
from pat_tui.analysis.data.prices import read_prices
from pat_tui.domain.errors import BadInput


def test_prices_are_read_for_the_gpu_for_a_model_and_for_the_rest(tmp_path):
    file = tmp_path / "prices.toml"
    own = '[Models."Qwen3.8-27B"]\ninput = 3\ncached = 0.5\noutput = 4\n'
    file.write_text(f"GPU_hour = 2\ninput = 1\noutput = 2\n{own}", encoding="utf-8-sig")
    prices = read_prices(file)
    assert prices.of_gpu_time(1800) == 1
    assert prices.for_model("qwen3.8-27b").per_million_tokens == TokenPrices(3, 0.5, 4)
    assert prices.for_model("other").per_million_tokens == TokenPrices(1, 1, 2)
    assert prices.unused(["other"]) == ["qwen3.8-27b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gpu_hour = 4,54", "is not valid TOML"),
        ("gpu_hours = 1", "Did you mean gpu_hour?"),
        ("gpu_hour = -1", "not a price"),
        ("gpu_hour = nan", "not a price"),
        ("gpu_hour = true", "not a price"),
        ("input = 1", "has no output price"),
        ("[models.qwen3.8-27b]\ninput = 1", "whole name in quotes"),
        ("models = 3", "should be a table"),
        ("models.m = 3", '[models."m"] of'),
        ("[models.m]\ninptu = 1\noutput = 1", "Did you mean input?"),
        ("[models.m]\ninput = '1'\noutput = 1", "is '1', which is not a price"),
        ("gpu_hour = 1\nGPU-hour = 2", "gpu_hour is given twice"),
        ("", "gives no prices"),
    ],
)
def test_a_bad_prices_file_says_what_to_fix(tmp_path, content, message):
    (tmp_path / "prices.toml").write_text(content)
    with pytest.raises(BadInput) as raised:
        read_prices(tmp_path / "prices.toml")
    assert message in str(raised.value)
