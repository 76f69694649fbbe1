"""The GPU check that needs no network and no Podman. The bundle's `check` script starts it."""

import json
import signal
import sys
import time
import traceback
from contextlib import contextmanager, redirect_stdout

import click

from benchmarks import figures
from benchmarks.gpu.planning import DoesNotFit
from benchmarks.gpu.shapes import SHAPES
from benchmarks.gpu.steps import STEPS, Setting
from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.domain.units import format_size
from pat_tui.host import hardware
from pat_tui.host.folders import PACKAGE, cache_folder
from pat_tui.host.progress import report_to

SOURCE = "llama.cpp.tar.gz"
_FOLDER = PACKAGE.parent
_SPEED_CLAIMS = (" over ", "slots busy")
_PASSED, _SKIPPED, _FAILED, _UNFINISHED = "passed", "skipped", "FAILED", "unfinished"


class _OutOfTime(KeyboardInterrupt):
    """As for Ctrl-C, pat and asyncio stop what they have started."""


class _Copied:
    """Standard output, with a copy in a file."""

    def __init__(self, file):
        self._streams = (sys.stdout, file)

    def write(self, text):
        for stream in self._streams:
            stream.write(text)

    def flush(self):
        for stream in self._streams:
            stream.flush()


@click.command(epilog=f"The steps are {', '.join(STEPS)}.")
@click.argument("steps", type=click.Choice(list(STEPS)), nargs=-1, metavar="[STEP]...")
@click.option("--shape", type=click.Choice(list(SHAPES)), default="27b", help="The model. [27b]")
@click.option("--cpu", is_flag=True, help="Use no GPU. CUDA_VISIBLE_DEVICES chooses among them.")
@click.option("--seconds", type=click.IntRange(1), default=570, help="The most for a step. [570]")
def main(steps, shape, cpu, seconds):
    """Runs the steps named, or else all that have not run yet, and adds to results.txt.

    Exits with 1 if a check failed, and with 3 if the build must be run again.
    """
    gpus = _gpus(cpu, shape)
    numbers = tuple(gpu.index for gpu in gpus)
    model = cache_folder("random") / f"{shape}.gguf"
    setting = Setting(SHAPES[shape], numbers, _FOLDER / SOURCE, model)
    record = cache_folder("steps") / f"{shape}-{'-'.join(map(str, numbers)) or 'cpu'}.json"
    outcomes = json.loads(record.read_text()) if record.exists() else {}
    with (_FOLDER / "results.txt").open("a") as results, redirect_stdout(_Copied(results)):
        _introduce(shape, gpus)
        for name in steps or [name for name in STEPS if name not in outcomes]:
            outcome = _run(name, setting, seconds)
            if outcome != _PASSED and name in ("build", "model"):  # all others need these
                sys.exit(3 if outcome == _UNFINISHED else 1)
            outcomes[name] = outcome
            record.write_text(json.dumps(outcomes))
        figures.table("So far", [(name, outcomes.get(name, "not run")) for name in STEPS])
    sys.exit(any(outcomes[name] == _FAILED for name in steps or STEPS))


def _gpus(cpu, shape):
    try:
        gpus = [] if cpu else hardware.usable_gpus()
    except PatError as error:
        raise click.ClickException(str(error)) from error
    if not gpus and not (cpu and shape == "small"):
        raise click.UsageError(
            f"{'the 27B is too slow on a CPU' if cpu else 'no GPU is visible'}. "
            "--cpu --shape small takes the same steps on the CPU."
        )
    return gpus


def _introduce(shape, gpus):
    cards = ", ".join(f"{gpu.name} ({format_size(gpu.memory_free)} free)" for gpu in gpus)
    show(f"\n{time.ctime()}: shape {shape}; {cards or 'no GPU'}; {hardware.cores()} cores")
    if shape == "small":
        figures.not_held += _SPEED_CLAIMS
        show("So small a model says nothing about speed: figures marked `shown` have no target.")


def _run(name, setting, seconds):
    show(f"\n== {name}")
    start, outcome = time.monotonic(), _FAILED
    figures.missed.clear()
    try:
        with _time_limit(seconds):
            STEPS[name](setting)
        outcome = _FAILED if figures.missed else _PASSED
    except DoesNotFit as reason:
        show(f"Skipped: {reason}.")
        outcome = _SKIPPED
    except _OutOfTime:
        if name == "build":
            show(f"Stopped after {seconds} s. Run it again: the build goes on where it stopped.")
            outcome = _UNFINISHED
        else:
            show(f"Stopped after {seconds} s. Run `./check {name}` with more --seconds.")
    except PatError as error:
        show(f"error: {error}")
    except Exception:  # time on a GPU is scarce, so the other steps still run
        show(traceback.format_exc())
    show(f"== {name}: {outcome} in {time.monotonic() - start:.0f} s")
    return outcome


@contextmanager
def _time_limit(seconds):
    def stop(*_):
        raise _OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)


if __name__ == "__main__":
    report_to(TerminalProgress())
    main(prog_name="./check")
