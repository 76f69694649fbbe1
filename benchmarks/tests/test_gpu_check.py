"""The parts of the offline GPU check that could break unnoticed until a GPU is at hand."""

import subprocess
import sys
from importlib.metadata import packages_distributions

import pytest
from packaging.utils import canonicalize_name

from benchmarks import figures
from benchmarks.gpu.allocation import logged_buffers
from benchmarks.gpu.bundle import PACKAGES, locked_requirements
from benchmarks.gpu.random_model import write_model, write_sparse_model
from benchmarks.gpu.replies import check_replies
from benchmarks.gpu.shapes import SHAPES
from benchmarks.sides import Bench
from pat_tui.catalog.presets import presets
from pat_tui.domain.units import MIB
from pat_tui.host.folders import PACKAGE
from pat_tui.serving.weights import model_files
from pat_tui.serving.weights.gguf_header import read_header, shape_of


def test_the_large_model_has_the_shape_and_size_of_its_preset(tmp_path):
    path = write_sparse_model(tmp_path / "27b.gguf", SHAPES["27b"].dimensions)
    preset = presets()["qwen3.8-27b"]
    assert shape_of(read_header(path), path) == preset.shape
    assert path.stat().st_size == pytest.approx(preset.size, rel=0.02)


async def test_words_and_replies_keep_their_tokens_on_the_real_server(tmp_path, monkeypatch):
    monkeypatch.setattr(figures, "missed", [])
    path = write_model(tmp_path / "small.gguf", SHAPES["small"].dimensions)
    await check_replies(Bench(model_files.inspect(path)))
    assert figures.missed == []


def test_buffers_are_summed_over_cards_and_a_resized_one_counts_once(tmp_path):
    (log := tmp_path / "log").write_text(
        "load_tensors: CUDA0 model buffer size =   300.00 MiB\n"
        "load_tensors: CUDA0 model buffer size =   200.00 MiB\n"
        "reserve:      CUDA0 compute buffer size =   100.00 MiB\n"
        "reserve:      CUDA0 compute buffer size =   120.00 MiB\n"
        "reserve:      CUDA1 compute buffer size =    30.00 MiB\n"
        "reserve:  CUDA_Host compute buffer size =     7.00 MiB\n"
    )
    assert logged_buffers(log, r"CUDA\d+") == {"model": 500 * MIB, "compute": 150 * MIB}


def test_the_bundle_has_every_package_that_the_check_imports():
    code = (
        "import sys; before = set(sys.modules); import benchmarks.gpu.offline; "
        "print(*set(sys.modules) - before)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)
    owners = packages_distributions()
    needed = {canonicalize_name(name) for top in modules.split() for name in owners.get(top, ())}
    assert "numpy" in needed
    assert needed - {"pat-tui"} <= PACKAGES


@pytest.mark.parametrize("python", ["3.11", "3.12"])
def test_the_lock_has_one_version_of_each_bundled_package(python):
    assert sorted(line.split("==")[0] for line in locked_requirements(python)) == sorted(PACKAGES)
