import io
import tarfile
from pathlib import Path

import pytest

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.serving import build
from pat_tui.serving.build import Program, ensure_program, find_program
from tests.support.programs import FakePath

CUDA = "  CUDA0: NVIDIA H100 (81000 MiB, 80000 MiB free)"
ARCHIVE = {
    "package/setup.py": b"",
    "package/vendor/llama.cpp/CMakeLists.txt": b"project(llama)",
    "package/vendor/llama.cpp/../../../../stray": b"",
}


def server(devices=CUDA):
    return f"""
    [ "$1" = --version ] && echo 'version: 7 (abc)' >&2
    [ "$1" = --list-devices ] && printf 'Available devices:\\n{devices}\\n'
    exit 0
    """


def cmake(product):
    return f"""
    if [ "$1" = -S ]; then [ -f "$2/CMakeLists.txt" ] && mkdir -p "$4/bin"; exit; fi
    echo '[ 50%] Building'
    cp '{product}' "$2/bin/llama-server"
    """


@pytest.fixture
def downloads(monkeypatch):
    downloads = []

    def pip(*arguments, **_):
        downloads.append(arguments)
        archive = Path(arguments[-1]) / f"llama_cpp_python-{build.RELEASE}.tar.gz"
        with tarfile.open(archive, "w:gz") as tar:
            for name, content in ARCHIVE.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))

    monkeypatch.setattr(build, "pip", pip)
    return downloads


@pytest.fixture
def path(tmp_path, monkeypatch, downloads):
    """A machine with compilers, but no CUDA toolkit."""
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setattr(build, "_USUAL_TOOLKIT", tmp_path / "cuda")
    path = FakePath(tmp_path / "bin", monkeypatch)
    path.add("c++")
    path.add("make")
    path.add("cmake", cmake(path.add("product", server())))
    return path


def test_the_server_is_built_once_from_checked_source(path, downloads, tmp_path, capsys):
    assert find_program(None, gpu=False) is None
    program = ensure_program(None, gpu=False)
    assert program.version == "7 (abc)"
    assert ensure_program(None, gpu=False) == program
    configure, _ = path.calls("cmake")
    assert "CUDA" not in configure
    assert ["--require-hashes" in arguments for arguments in downloads] == [True]
    assert "50%" in capsys.readouterr().err
    assert not [*tmp_path.rglob("*.work"), *tmp_path.rglob("stray")]


def test_a_failed_build_shows_its_log_and_goes_on_without_a_second_download(path, downloads):
    path.add("cmake", "echo 'error: no compiler works'; exit 1")
    with pytest.raises(PatError, match="no compiler works\nThe whole log is"):
        ensure_program(None, gpu=False)
    assert find_program(None, gpu=False) is None
    path.add("cmake", cmake(path.folder / "product"))
    assert ensure_program(None, gpu=False).path.is_file()
    assert len(downloads) == 1


def test_missing_tools_are_named_before_anything_is_downloaded(path, downloads):
    (path.folder / "cmake").unlink()
    with pytest.raises(PatError, match="not installed: cmake"):
        ensure_program(None, gpu=False)
    assert downloads == []


def test_a_gpu_with_no_toolkit_never_falls_back_to_the_cpu_build(path):
    ensure_program(None, gpu=False)
    with pytest.raises(PatError, match=r"no CUDA toolkit(?s:.*)--gpus none"):
        ensure_program(None, gpu=True)


def test_a_gpu_gets_a_cuda_build_of_its_own(path):
    nvcc = path.add("nvcc")
    assert ensure_program(None, gpu=True).path != ensure_program(None, gpu=False).path
    assert f"-DGGML_CUDA=ON -DCMAKE_CUDA_COMPILER={nvcc}" in path.calls("cmake")[0]


@pytest.mark.parametrize("devices", ["", "  (none)", "  BLAS: OpenBLAS (0 MiB, 0 MiB free)"])
def test_a_server_that_finds_no_gpu_is_refused_whether_built_or_named(path, devices):
    path.add("nvcc")
    named = path.add("product", server(devices))
    for choice in (None, named):
        with pytest.raises(PatError, match="finds no GPU"):
            ensure_program(choice, gpu=True)


def test_a_named_server_needs_no_build(path, downloads):
    named = path.folder / "product"
    assert ensure_program(named, gpu=True) == Program(named, "7 (abc)")
    assert downloads == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent", "does not exist"),
        (".", "not an executable file"),
        ("calls", "not an executable file"),
        ("make", "does not answer --version"),
        ("broken", "failed: libcuda.so.1 is missing"),
    ],
)
def test_a_named_file_that_is_no_server_is_bad_input(path, name, words):
    path.add("broken", "echo libcuda.so.1 is missing >&2; exit 127")
    with pytest.raises(BadInput, match=words):
        ensure_program(path.folder / name, gpu=False)


def test_a_cached_build_that_no_longer_runs_says_how_to_build_again(path):
    program = ensure_program(None, gpu=False)
    program.path.write_text("#!/bin/sh\nkill -KILL $$\n")
    with pytest.raises(PatError, match="ended by signal 9") as caught:
        ensure_program(None, gpu=False)
    assert f"rm -r {program.path.parent}" in caught.value.fix


def test_the_real_cpu_build_is_refused_for_a_gpu():
    with pytest.raises(PatError, match="finds no GPU"):
        find_program(ensure_program(None, gpu=False).path, gpu=True)
