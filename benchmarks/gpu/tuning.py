"""Whether `pat tune` can run its trials, and later runs follow what it keeps."""

import asyncio

from benchmarks.figures import target
from benchmarks.gpu.planning import machine_of, options_of
from pat_tui.cli.output.terminal import show
from pat_tui.domain import limits
from pat_tui.domain.experiment.options import RunOptions
from pat_tui.engine.planning.local import place_tuned
from pat_tui.engine.planning.tuning import tune
from pat_tui.serving.llamacpp.placement import PlacementRequest


def check_tuning(bench, context, seconds):
    machine, trials = options_of(bench), []

    def tell(trial):
        trials.append(trial)
        show(_line(trial))

    options = RunOptions("", model=str(bench.weights.path), context=context, machine=machine)
    best, _ = asyncio.run(tune(options, seconds, lambda _: False, tell))
    show(f"Kept:\n{_line(best)}")
    show("Random weights say nothing of what speculation gains on a real model's text.")
    # llama.cpp cannot split every architecture by tensor, and pat tune allows for that.
    failed = [t for t in trials if not t.speed and t.candidate.split_mode != "tensor"]
    target("trials that failed, apart from tensor splits", len(failed), most=0)
    wishes = PlacementRequest(limits.AGENTS, context, context)
    _, followed = place_tuned(bench.weights, machine_of(bench), machine, wishes)
    target("kept results that a later run follows", int(followed is not None), least=1)


def _line(trial):
    settings = ", ".join(f"{name} {value}" for name, value in vars(trial.candidate).items())
    if trial.speed:
        return f"{trial.speed.tokens_per_second:>9,.1f} tokens/s  {settings}"
    return f"{'failed':>18}  {settings}: {trial.failure.cause if trial.failure else 'no tokens'}"
