import io
import tarfile
import tomllib
from pathlib import Path

import pytest

from pat_tui.domain.errors import BadInput, PatError
from pat_tui.host.folders import PACKAGE
from pat_tui.host.install import conda
from pat_tui.serving.llamacpp import build
from pat_tui.serving.llamacpp.build import ServerBinary, ensure_program, find_program
from pat_tui.serving.llamacpp.cuda import compilers
from tests.support.nvidia import FakeDriver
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
    if [ "$1" = -S ]; then
        [ -f "$2/CMakeLists.txt" ] && [ ! -f "$4/CMakeCache.txt" ] || exit 1
        mkdir -p "$4/bin"; echo "$*" > "$4/CMakeCache.txt"; exit
    fi
    echo '[ 50%] Building'
    cp '{product}' "$2/bin/llama-server"
    cp '{product}' "$2/bin/llama-batched-bench"
    """


def nvcc(version, *architectures):
    return f"""
    [ "$1" = --version ] && echo 'Cuda compilation tools, release {version}, V{version}.1'
    [ "$1" = --list-gpu-arch ] && printf 'compute_%s\\n' {" ".join(map(str, architectures))}
    :
    """


def write_archive(archive, files=ARCHIVE):
    with tarfile.open(archive, f"w:{archive.suffix[1:]}") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive


def configured(program):
    return (program.path.parent / "CMakeCache.txt").read_text().split()


@pytest.fixture
def downloads(monkeypatch):
    downloads = []

    def pip(*arguments, **_):
        downloads.append(arguments)
        write_archive(Path(arguments[-1]) / f"llama_cpp_python-{build.RELEASE}.tar.gz")

    monkeypatch.setattr(build, "pip", pip)
    return downloads


@pytest.fixture
def path(tmp_path, monkeypatch, downloads):
    """A machine with compilers, but no CUDA toolkit."""
    monkeypatch.setenv("PAT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    monkeypatch.delenv("CUDACXX", raising=False)
    monkeypatch.setattr(compilers, "_USUAL_TOOLKIT", tmp_path / "cuda")
    path = FakePath(tmp_path / "bin", monkeypatch)
    path.add("c++")
    path.add("make")
    path.add("cmake", cmake(path.add("product", server())))
    return path


@pytest.fixture
def nvidia(tmp_path, monkeypatch):
    return FakeDriver(tmp_path, monkeypatch)


@pytest.fixture
def toolkits(path, nvidia, monkeypatch):
    """The packages of each toolkit that was fetched."""
    toolkits = []

    def install(specs, draft, prefix, show):
        toolkits.append(specs)
        (draft / "bin").mkdir()
        (draft / "bin" / "cmake").symlink_to(path.folder / "cmake")
        (draft / "lib").mkdir()
        (draft / "lib" / "libcublas.so.12.8.4").write_text("cuBLAS")
        (draft / "lib" / "libcublas.so.12").symlink_to("libcublas.so.12.8.4")
        (draft / "lib" / "libcuda.so.1").write_text("a stub of the driver")

    monkeypatch.setattr(conda, "install", install)
    return toolkits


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


def test_the_compilers_error_is_shown_however_much_follows_it(path):
    path.add("cmake", "echo 'a.cu:1: fatal error: no a.h'\n" + "echo Building\n" * 20 + "exit 1")
    with pytest.raises(PatError, match="fatal error: no a"):
        ensure_program(None, gpu=False)


def test_missing_tools_are_named_before_anything_is_downloaded(path, downloads):
    (path.folder / "cmake").unlink()
    with pytest.raises(PatError, match="not installed: cmake"):
        ensure_program(None, gpu=False)
    assert downloads == []


def test_a_driver_is_enough_for_a_cuda_build_that_outlives_its_toolkit(path, nvidia, toolkits):
    path.add("nvcc", nvcc("12.8", 86, 120))  # on the path, but not named
    nvidia.capabilities = [(12, 0), (8, 6), (8, 6)]
    on_cpu = ensure_program(None, gpu=False)
    home = (program := ensure_program(None, gpu=True)).path.parent
    assert sorted(home.parent.glob("*/")) == [on_cpu.path.parent, home]
    assert [specs[0] for specs in toolkits] == ["cuda-version=12.8"]
    assert {
        "-DGGML_CUDA=ON",
        "-DCMAKE_CUDA_ARCHITECTURES=86-real;120-real",
        f"-DCMAKE_CUDA_COMPILER={home}.work/toolkit/bin/nvcc",
    } <= set(configured(program))
    assert {file.name: file.read_text() for file in home.glob("lib/*")} == {
        "libcublas.so.12": "cuBLAS"
    }


def test_a_cuda_build_is_kept_until_the_driver_or_a_card_needs_another(nvidia, toolkits):
    def built_for(cuda, *capabilities):
        nvidia.cuda, nvidia.capabilities = cuda, capabilities
        return ensure_program(None, gpu=True).path.parent.name.removeprefix(build.RELEASE)

    assert built_for(12080, (8, 6), (8, 9)) == "-cuda12.8-sm86_89"
    assert built_for(13000, (8, 9)) == "-cuda12.8-sm86_89"
    assert built_for(13000, (12, 0)) == "-cuda12.8-sm120"
    assert built_for(12020, (8, 9)) == "-cuda12.2-sm89"
    assert len(toolkits) == 3


def test_an_interrupted_cuda_build_keeps_its_toolkit_and_objects(path, toolkits, tmp_path):
    working = cmake(path.folder / "product")
    path.add("cmake", f'[ "$1" = --build ] && echo > "$2/kernel.o" && exit 1\n{working}')
    with pytest.raises(PatError, match="did not build"):
        ensure_program(None, gpu=True)
    path.add("cmake", f'[ "$1" = --build ] && [ ! -f "$2/kernel.o" ] && exit 1\n{working}')
    ensure_program(None, gpu=True)
    assert len(toolkits) == 1


def test_a_toolkit_that_cannot_be_fetched_never_means_the_cpu_build(path, nvidia, monkeypatch):
    def install(*_):
        raise PatError("could not fetch", "Check the network.")

    monkeypatch.setattr(conda, "install", install)
    ensure_program(None, gpu=False)
    with pytest.raises(PatError, match=r"could not fetch\nCheck the network.*CUDA_HOME"):
        ensure_program(None, gpu=True)


def test_a_cache_with_a_space_is_refused_before_the_toolkit_is_fetched(path, toolkits, monkeypatch):
    monkeypatch.setenv("PAT_CACHE", str(path.folder / "my cache"))
    with pytest.raises(PatError, match="has a space"):
        ensure_program(None, gpu=True)
    assert toolkits == []


@pytest.mark.parametrize("variable", ["CUDACXX", "CUDA_HOME"])
def test_a_named_toolkit_that_suits_is_used(path, toolkits, monkeypatch, variable):
    own = path.add("nvcc", nvcc("12.6", 86, 89))
    monkeypatch.setenv(variable, str(own if variable == "CUDACXX" else own.parent.parent))
    assert f"-DCMAKE_CUDA_COMPILER={own}" in configured(ensure_program(None, gpu=True))
    assert toolkits == []


@pytest.mark.parametrize(
    ("cuda", "script", "words"),
    [
        (12080, nvcc("11.5", 86), "CUDA 11.5 does not compile for the Card"),
        (12080, nvcc("13.0", 89), "CUDA 13.0 is too new for a driver that runs 12.8"),
        (13020, nvcc("13.2", 89), "reported fault with CUDA 13.2"),
        (
            12080,
            nvcc("12.8", 89) + '[ "$1" != -c ] || { echo "fatal error: no nvml.h" >&2; exit 1; }',
            "a trial compile failed: no nvml.h",
        ),
    ],
    ids=["old", "new", "faulty", "incomplete"],
)
def test_a_named_toolkit_that_does_not_suit_is_passed_over_aloud(
    path, nvidia, toolkits, monkeypatch, capsys, cuda, script, words
):
    nvidia.cuda = cuda
    monkeypatch.setenv("CUDACXX", str(path.add("nvcc", script)))
    ensure_program(None, gpu=True)
    assert len(toolkits) == 1
    assert words in capsys.readouterr().err


def test_a_driver_that_is_too_old_is_named_on_merely_looking(path, nvidia):
    assert find_program(None, gpu=True) is None
    nvidia.cuda, nvidia.capabilities = 12040, [(12, 0)]
    with pytest.raises(PatError, match="Install driver 570"):
        find_program(None, gpu=True)


def test_an_earlier_pats_cuda_build_is_still_used(path, toolkits, downloads, tmp_path):
    (home := tmp_path / f"cache/engine/{build.RELEASE}-cuda").mkdir(parents=True)
    (path.folder / "product").rename(home / "llama-server")
    assert ensure_program(None, gpu=True).path == home / "llama-server"
    assert downloads == toolkits == []


def test_the_batched_bench_is_added_to_a_build_that_lacks_it(path, downloads):
    program = ensure_program(None, gpu=False)
    bench = build.ensure_batched_bench(gpu=False)
    assert (bench.parent, len(downloads)) == (program.path.parent, 1)
    bench.unlink()
    path.add("product", "exit 1")
    assert build.ensure_batched_bench(gpu=False).is_file()
    assert ensure_program(None, gpu=False) == program


@pytest.mark.parametrize("name", ["source.tar.gz", "source.tar.xz"])
def test_a_build_from_an_archive_downloads_nothing(path, toolkits, downloads, tmp_path, name):
    archive = write_archive(tmp_path / name)
    with pytest.raises(PatError, match="no CUDA toolkit"):
        build.build_from(archive, gpu=True)
    own = path.add("nvcc", nvcc("12.6", 89))
    for gpu in (False, True):
        program = build.build_from(archive, gpu=gpu)
        assert (f"-DCMAKE_CUDA_COMPILER={own}" in configured(program)) == gpu
        assert ensure_program(None, gpu=gpu) == program
        assert build.ensure_batched_bench(gpu=gpu).parent == program.path.parent
    assert downloads == toolkits == []


def test_an_archive_that_is_not_the_source_is_bad_input(path, tmp_path):
    archive = tmp_path / "source.tar.xz"
    with pytest.raises(BadInput, match="missing or damaged"):
        build.build_from(archive, gpu=False)
    archive.write_bytes(write_archive(archive).read_bytes()[:100])
    with pytest.raises(BadInput, match="missing or damaged"):
        build.build_from(archive, gpu=False)
    with pytest.raises(BadInput, match="holds no vendor/llama"):
        build.build_from(write_archive(archive, {"other/README": b""}), gpu=False)


def test_pyproject_declares_the_release_that_is_built():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())
    assert project["dependency-groups"]["engine-source"] == [f"llama-cpp-python=={build.RELEASE}"]


@pytest.mark.parametrize("devices", ["", "  (none)", "  BLAS: OpenBLAS (0 MiB, 0 MiB free)"])
def test_a_server_that_finds_no_gpu_is_refused_whether_built_or_named(path, toolkits, devices):
    named = path.add("product", server(devices))
    for choice in (None, named):
        with pytest.raises(PatError, match="finds no GPU"):
            ensure_program(choice, gpu=True)


def test_a_named_server_needs_no_build(path, downloads):
    named = path.folder / "product"
    assert ensure_program(named, gpu=True) == ServerBinary(named, "7 (abc)")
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
