"""From a model's name, or none, to its weights."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from pat_tui.catalog.presets import find_preset, hosted_presets, presets
from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.experiment.options import MachineOptions
from pat_tui.domain.inference.model import (
    DEFAULT_CONTEXT,
    HostedPreset,
    Preset,
    Source,
    best_preset,
)
from pat_tui.domain.machine import Gpu
from pat_tui.domain.units import format_size
from pat_tui.host import hardware
from pat_tui.host.progress import say
from pat_tui.serving.llamacpp.build import find_program
from pat_tui.serving.weights import model_files
from pat_tui.serving.weights.model_files import Weights

Confirm = Callable[[str], bool]


def offered_preset(gpus: Sequence[Gpu]) -> Preset:
    free = sum(gpu.memory_free for gpu in gpus)
    return best_preset(list(presets().values()), free, hardware.free_memory())


def model_source(name: str) -> Preset | HostedPreset | Source | Path:
    if preset := find_preset(name):
        return preset
    if not Path(name).exists() and (match := re.fullmatch(r"([\w.-]+/[\w.-]+):(.+)", name)):
        return Source(repo=match[1], file=match[2])
    if name.lower().endswith(".gguf") or Path(name).expanduser().exists():
        return Path(name)
    raise BadInput(
        f"there is no model named {name}",
        f"{suggest(name, [*presets(), *hosted_presets()])} "
        "--model also takes FILE.toml, FILE.gguf or OWNER/REPO:FILE.gguf.",
    )


def obtain(source: Preset | HostedPreset | Source | Path) -> Weights:
    if isinstance(source, HostedPreset):
        raise BadInput(
            f"{source.name} runs at {source.server.url}, so it has no weights here",
            "Use it with `pat run --model`.",
        )
    if isinstance(source, Path):
        return model_files.inspect(source)
    return model_files.fetch(source.source if isinstance(source, Preset) else source)


def local_model(
    name: str | None, gpus: Sequence[Gpu], options: MachineOptions, confirm: Confirm
) -> tuple[Weights, Preset | None]:
    """The weights that pat is to serve. Quick checks come before any long download."""
    source = model_source(name) if name else offer_preset(gpus, confirm)
    require_gpu(source, gpus, options)
    find_program(options.llama_server, gpu=bool(gpus))
    return obtain(source), source if isinstance(source, Preset) else None


def require_gpu(source: object, gpus: Sequence[Gpu], options: MachineOptions) -> None:
    if isinstance(source, Preset) and source.needs_gpu and not gpus and options.gpus != ():
        raise BadInput(
            f"{source.name} needs a GPU, and there is none for it",
            "See `pat doctor`, or choose a preset for the CPU from `pat model list`. "
            "--gpus none runs it on the CPU all the same, very slowly.",
        )


def usual_context(source: object) -> int:
    return source.context if isinstance(source, Preset) else DEFAULT_CONTEXT


def offer_preset(gpus: Sequence[Gpu], confirm: Confirm) -> Preset:
    preset = offered_preset(gpus)
    offer = f"{preset.name} is the best preset that fits this machine"
    if model_files.is_fetched(preset.source):
        say(f"{offer}; --model chooses another.")
    elif not confirm(f"{offer}. Download it ({format_size(preset.size)})?"):
        raise BadInput(
            "no model was chosen", f"Add --model {preset.name}: {offer}. See `pat model list`."
        )
    return preset
