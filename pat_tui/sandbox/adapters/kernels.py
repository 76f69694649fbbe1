"""Checks and times a KernelBench submission, and prints the verdict.

Usage, in the folder of problem.py: kernels.py SUBMISSION. The tolerance and the seeding are
KernelBench's. Unlike there, the seeds are fresh, every call gets new inputs and has its output
checked, and the two models take turns, so that neither caching nor drift can pass for speed.
"""

from __future__ import annotations

import importlib.util
import os
import secrets
import statistics
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter  # bound before the submission could replace it
from typing import Any

import torch
from forked_judge import print_verdict  # type: ignore[import-not-found]

_DEVICE = os.environ.get("PAT_DEVICE", "cpu")
_TOLERANCE = 1e-4
_WARM_UPS, _FEWEST, _MOST = 1, 4, 100
_ENOUGH_SECONDS = 5.0


class Invalid(Exception):
    """Its message is the feedback."""


@contextmanager
def submitted_code() -> Iterator[None]:
    """Whatever the block raises makes the submission invalid."""
    try:
        yield
    except (Exception, SystemExit):
        raise Invalid(traceback.format_exc()[-3000:]) from None


def load(file: Path) -> Any:
    spec = importlib.util.spec_from_file_location(file.stem, file)
    assert spec
    assert spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def on_device(values: list[Any]) -> list[Any]:
    return [v.to(_DEVICE, copy=True) if isinstance(v, torch.Tensor) else v for v in values]


def build(kind: Any, problem: Any, seed: int) -> Any:
    torch.manual_seed(seed)
    arguments = on_device(problem.get_init_inputs())
    torch.manual_seed(seed)
    return kind(*arguments).to(_DEVICE)


def timed(model: Any, inputs: list[Any], seed: int) -> tuple[Any, float]:
    own = on_device(inputs)
    torch.manual_seed(seed)
    synchronize()
    start = perf_counter()
    output = model(*own)
    synchronize()
    return output, perf_counter() - start


def synchronize() -> None:
    if _DEVICE == "cuda":
        torch.cuda.synchronize()


def compare(expected: Any, found: Any) -> None:
    if type(found) is not torch.Tensor or found.shape != expected.shape:
        raise Invalid(f"The output must be a plain tensor of shape {tuple(expected.shape)}.")
    with submitted_code():
        close = torch.allclose(expected, found, atol=_TOLERANCE, rtol=_TOLERANCE)
    if not close:
        raise Invalid(f"The output is wrong, by up to {(expected - found).abs().max().item():.3g}.")


def judge(submission: Path, begin: Callable[[], object]) -> dict[str, object]:
    sys.path.insert(0, os.getcwd())
    problem, seed = load(Path("problem.py")), secrets.randbits(31)
    model = build(problem.Model, problem, seed)
    begin()
    with submitted_code():
        new = build(load(submission / "model_new.py").ModelNew, problem, seed)
    rounds: list[tuple[float, float]] = []
    start = perf_counter()
    while len(rounds) < _WARM_UPS + (
        _FEWEST if perf_counter() > start + _ENOUGH_SECONDS else _MOST
    ):
        torch.manual_seed(seed := secrets.randbits(31))
        inputs = problem.get_inputs()
        with submitted_code():  # first, or its empty tensors could hold the freed answer
            found, seconds = timed(new, inputs, seed)
        expected, reference = timed(model, inputs, seed)
        compare(expected, found)
        rounds.append((reference, seconds))
    reference, seconds = (statistics.median(side) for side in zip(*rounds[_WARM_UPS:]))  # noqa: B905
    feedback = (
        f"Correct. Model takes {reference * 1000:.4g} ms, and ModelNew {seconds * 1000:.4g} ms."
    )
    return {"score": reference / seconds, "feedback": feedback}


def verdict(begin: Callable[[], object]) -> dict[str, object]:
    try:
        with torch.no_grad():
            return judge(Path(sys.argv[1]), begin)
    except Invalid as error:
        return {"valid": False, "feedback": str(error)}


if __name__ == "__main__":
    print_verdict(verdict)
