"""Which GPUs a task gets."""

from collections.abc import Sequence

from pat_tui.domain.errors import BadInput
from pat_tui.domain.machine import Gpu
from pat_tui.domain.task import TaskFile
from pat_tui.domain.units import plural
from pat_tui.host import hardware
from pat_tui.host.progress import say


def choose_task_gpus(
    tasks: Sequence[TaskFile], named: Sequence[int] | None, models: Sequence[int] | None
) -> list[Gpu]:
    """The GPUs for these tasks: those `named` by --task-gpus, or else the smallest free ones.

    `models` are the model's GPUs. If that is None, the model takes the rest, and needs one.
    """
    neediest = max(tasks, key=lambda task: task.gpus)
    if not neediest.gpus:
        if named:
            raise BadInput(
                f"{neediest.name} asks for no GPU",
                "Leave out --task-gpus, or set gpus in its task.toml.",
            )
        return []
    if both := sorted(set(named or ()) & set(models or ())):
        raise BadInput(
            f"GPU {both[0]} is in both --gpus and --task-gpus",
            "The model would disturb the task's measurements. Give each its own.",
        )
    apart = max(task.agent_gpus for task in tasks) + max(t.judging_gpus for t in tasks)
    # Cards that nobody named need to work only if pat is to choose among them.
    present = hardware.usable_gpus() if named is None else hardware.visible_gpus()
    free = [gpu for gpu in present if gpu.index not in (models or ())]
    spare = len(free) - (models is None)
    if named is None:
        smallest = sorted(free, key=lambda gpu: (gpu.memory_total, -gpu.index))
        chosen = smallest[: min(apart, max(neediest.gpus, spare))]
    else:
        chosen = hardware.usable_gpus(named)
    if len(chosen) < neediest.gpus:
        raise BadInput(
            f"{neediest.name} needs {plural(neediest.gpus, 'GPU')}, and has {len(chosen)}",
            "Name enough with --task-gpus." if free else "No NVIDIA GPU is free for it here.",
        )
    if len(chosen) > spare:
        raise BadInput(
            f"{neediest.name} leaves no GPU for the model",
            "Run the model elsewhere with --server, or on the CPU with --gpus none.",
        )
    if len(chosen) < apart:
        say(
            "WARNING: agents share a GPU with the verifier, and can disturb its measurements. "
            f"With {apart} in --task-gpus they are kept apart."
        )
    return sorted(chosen, key=lambda gpu: gpu.index)


def find_task_gpus(uuids: Sequence[str]) -> list[Gpu]:
    """The GPUs that a run stored for its task. Fails if any is not available."""
    found = [gpu for gpu in hardware.visible_gpus() if gpu.uuid in uuids]
    if len(found) < len(uuids):
        hardware.usable_gpus()  # names the cause, if it is a fault of the driver or a card
        raise BadInput(
            "not all of the task's GPUs are available", "Choose others with --task-gpus."
        )
    return found
