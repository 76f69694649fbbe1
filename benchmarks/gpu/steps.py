"""The offline check's steps, in order."""

import asyncio
import shutil
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.figures import target
from benchmarks.gpu import allocation
from benchmarks.gpu.parking import check_parking
from benchmarks.gpu.planning import require_room
from benchmarks.gpu.random_model import write_model
from benchmarks.gpu.replies import check_replies
from benchmarks.gpu.restart import check_restart
from benchmarks.gpu.shapes import Shape
from benchmarks.gpu.swapping import check_swapping
from benchmarks.gpu.tuning import check_tuning
from benchmarks.layouts import SLOTS, compare_layouts
from benchmarks.lone_team import slots_busy
from benchmarks.serving import compare
from benchmarks.sides import Bench
from benchmarks.workload import Work
from pat_tui.cli.output.terminal import show
from pat_tui.domain.errors import PatError
from pat_tui.domain.units import format_size
from pat_tui.host.install import packages
from pat_tui.serving.llamacpp import build
from pat_tui.serving.weights import model_files


class _WatchedBench(Bench):
    """Holds pat to no faults, apart from preemptions, which the benchmarks count with them."""

    @asynccontextmanager
    async def pool(self, work, slots=None):
        async with super().pool(work, slots) as pool:
            yield pool
        show("\n".join([*pool.incidents, f"Replies preempted and asked again: {pool.preemptions}"]))
        target("faults that pat reported, such as a full pool", len(pool.incidents), most=0)


@dataclass(frozen=True)
class Setting:
    """`source` is llama.cpp's archive, and `model` is where the weights are to be."""

    shape: Shape
    gpus: tuple[int, ...]
    source: Path
    model: Path

    def require_engine(self):
        """Or pat would try to download its source."""
        if not build.find_program(None, gpu=bool(self.gpus)):
            raise PatError("the engine has not been built", "Run the step `build` first.")

    def bench(self):
        self.require_engine()
        if not self.model.exists():
            raise PatError("the model has not been written", "Run the step `model` first.")
        return _WatchedBench(model_files.inspect(self.model), self.gpus)


def _build(setting):
    if not build.find_program(None, gpu=bool(setting.gpus)) and (
        missing := packages.missing_packages(building=True)
    ):
        raise PatError(f"not installed: {', '.join(missing)}", "Install that, or put it on PATH.")
    program = build.build_from(setting.source, gpu=bool(setting.gpus))
    show(f"llama-server {program.version}, as {program.path.parent.name}")


def _model(setting):
    setting.require_engine()
    if not setting.model.exists():
        try:
            write_model(setting.model, setting.shape.dimensions)
        except OSError as error:
            free = format_size(shutil.disk_usage(setting.model.parent).free)
            raise PatError(
                f"cannot write {setting.model}, where {free} is free: {error}",
                "Make room, or unpack the bundle on a disk with 30 GB free.",
            ) from error
    bench = setting.bench()
    show(f"{format_size(bench.weights.size)}: {bench.weights.shape}")
    asyncio.run(check_replies(bench))


def _placement(check, setting):
    asyncio.run(check(setting.bench(), setting.shape.context))


def _swap(setting):
    shape = setting.shape
    asyncio.run(check_swapping(setting.bench(), shape.swap_prompt, shape.swap_generated))


def _tune(setting):
    check_tuning(setting.bench(), setting.shape.tune_context, setting.shape.tune_seconds)


def _layouts(setting):
    require_room(bench := setting.bench(), Work(SLOTS, SLOTS, SLOTS, context=1024), SLOTS)
    compare_layouts(bench, setting.shape.layout_repeats)


def _lone_team(setting):
    require_room(bench := setting.bench(), Work(4, 8, 8, context=8192), 4)
    command = setting.shape.long_command
    busy, turns = asyncio.run(slots_busy(bench, command, 2.2 * command))
    show(f"Each agent's turns, the first in {command:g} s commands: {' '.join(map(str, turns))}")
    target("turns of the quick agent with the fewest", min(turns[1:]), least=turns[0] + 1)
    target("slots busy in a lone team", busy, least=0.8)


def _serving(room, setting):
    work = setting.shape.work(room)
    require_room(bench := setting.bench(), work, min(work.agents, 3 * room))  # the most it tries
    compare(bench, work, repeats=1)


STEPS = {
    "build": _build,
    "model": _model,
    "swap": _swap,
    "placement": partial(_placement, allocation.check_placement),
    "placement-24": partial(_placement, allocation.check_small_cards),
    "parking": lambda setting: asyncio.run(check_parking(setting.bench())),
    "restart": lambda setting: asyncio.run(check_restart(setting.bench())),
    "tune": _tune,
    "layouts": _layouts,
    "lone-team": _lone_team,
    **{f"serving-{room}": partial(_serving, room) for room in (1, 4, 16)},
}
