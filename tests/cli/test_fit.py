"""pat model fit, and pat tune."""

import json

import pytest

from pat_tui.host.folders import cache_folder
from tests.support.lab import write_task


def fit(lab, *arguments):
    return json.loads(lab.pat("model", "fit", *arguments, "--json").stdout)


def test_a_preset_is_fitted_to_named_cards_with_no_download(lab):
    lab.environment |= {"PAT_CACHE": str(lab.folder / "cache"), "HF_HUB_OFFLINE": "1"}
    found = fit(lab, "qwen3.8-27b", "--cards", "21GiB, 24gib", "--agents", 100)
    (replica,) = found["replicas"]
    assert (found["context"], replica["gpus"], replica["kv_type"]) == (65_536, [1, 0], "f16")
    assert 8 <= replica["slots"] == replica["kv_tokens"] // 32_768 < replica["max_slots"]
    assert replica["bytes"] < 45 * 2**30


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("qwen3.8-27b", "--cards", "24"), "not a size with a unit"),
        (("qwen3.8-27b", "--cards", "24GiB,"), "not a size with a unit"),
        (("qwen3.8-27b", "--cards", "12GiB"), "the GPUs have 12 GiB free"),
        (("qwen3.8-27b", "--cards", "80GiB", "--context", "1M"), "trained on at most"),
        (("deepseek-flash",), "has no weights here"),
    ],
)
def test_what_cannot_be_fitted_is_refused_with_its_cause(lab, arguments, words):
    assert words in lab.pat("model", "fit", *arguments, status=2).stderr


def test_a_preset_that_needs_a_gpu_is_not_put_on_the_cpu_unasked(lab):
    del lab.environment["PAT_GPUS"]
    lab.environment["CUDA_VISIBLE_DEVICES"] = ""
    assert "needs a GPU" in lab.run(model="qwen3.5-4b", status=2).stderr


def test_a_later_run_uses_what_tune_found_and_says_how_long_it_takes(lab, hybrid_model):
    (cache := lab.folder / "cache").mkdir()
    for name in ("engine", "packages"):
        (cache / name).symlink_to(cache_folder(name))
    lab.environment["PAT_CACHE"] = str(cache)
    model = ("--model", hybrid_model.path, "--context", 4096)
    trials = lab.pat("tune", *model, "--seconds", 1).stdout.partition("Kept")[0].splitlines()
    assert all("tokens/s" in line for line in trials if line)
    for tried in ("32 slots, f16", "q8_0", "16 slots", "ngram-mod"):
        assert any(tried in line for line in trials)

    (file,) = (cache / "tunings").iterdir()
    kept = {"slots": 3, "kv_type": "q8_0", "batch": 3, "tokens_per_second": 0.1}
    file.write_text(json.dumps(json.loads(file.read_text()) | kept))
    (replica,) = fit(lab, *model[1:])["replicas"]
    assert (replica["slots"], replica["kv_type"]) == (3, "q8_0")
    assert fit(lab, *model[1:], "--kv-type", "f16")["replicas"][0]["slots"] == 32

    task, out = write_task(lab.task), lab.run_folder
    printed = lab.pat("run", task, "--out", out, *model, "--agents", 3, "--tokens", 8).stdout
    assert "about 4m00s" in printed
    assert json.loads(lab.value("SELECT serving FROM engines"))["kv_type"] == "q8_0"
