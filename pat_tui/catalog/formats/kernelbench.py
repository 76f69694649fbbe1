"""KernelBench problems: one Python file with a PyTorch Model, get_inputs and get_init_inputs."""

import ast
import warnings
from pathlib import Path

from pat_tui.catalog.formats.base import unprotected_note
from pat_tui.catalog.reading import read_text, validated
from pat_tui.catalog.task_files import cached_folder
from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import ADAPTERS, Foreign, Task, TaskFile

FORMAT = "KernelBench"
PACKAGES = ("torch==2.13.0", "ninja")

_REQUIRED_NAMES = ("Model", "get_inputs", "get_init_inputs")
_INSTRUCTION = """\
Make the PyTorch model in problem.py faster on the {device}. Define ModelNew in model_new.py. \
It is built with the same arguments and under the same seed as Model, and its outputs on fresh \
random inputs must match Model's within 1e-4, absolute and relative. Use custom kernels, fusion or \
better algorithms, as you like. The score is Model's time over yours.

`python3 {adapter} .` checks and times your file as the verifier does."""
_STARTER = "from problem import Model\n\n\nclass ModelNew(Model):\n    pass\n"


def matches(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() == ".py"


def load(file: Path, *, gpu: bool) -> Task:
    source = read_text(file)
    _require_problem(source, file)
    adapter, device = f"{ADAPTERS}/kernels.py", "GPU" if gpu else "CPU"
    table = {
        "name": file.stem[:100],
        # Some problems' inputs alone take 6 GB.
        "environment": {"pip": PACKAGES, "memory": "64GiB", "gpus": int(gpu)},
        "submission": {"paths": ["model_new.py"]},
        "verifier": {"command": f"python3 {adapter}", "timeout": 1800.0, "exclusive": True},
    }
    notes = [unprotected_note(FORMAT)]
    if not gpu:
        notes.append("It is timed on one core of the CPU. --task-gpus gives it a GPU.")
    return Task(
        validated(table, TaskFile, file),
        _INSTRUCTION.format(device=device, adapter=adapter),
        file,
        verifier=cached_folder({"problem.py": source}),
        workspace=cached_folder({"problem.py": source, "model_new.py": _STARTER}),
        foreign=Foreign(FORMAT, tuple(notes), variables={"PAT_DEVICE": "cuda" if gpu else "cpu"}),
    )


def _require_problem(source: str, file: Path) -> None:
    fix = "Give a task's folder, or a KernelBench problem's file."
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise BadInput(f"{file} is not valid Python: {error}", fix) from None
    defined = {n.name for n in module.body if isinstance(n, ast.ClassDef | ast.FunctionDef)}
    if missing := [name for name in _REQUIRED_NAMES if name not in defined]:
        raise BadInput(f"{file} is no KernelBench problem: it has no {missing[0]}", fix)
