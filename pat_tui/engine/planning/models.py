"""Finding a model's weights from its name, or choosing a preset when the user names none."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from pat_tui.catalog.presets import find_preset, hosted_presets, presets
from pat_tui.domain.errors import BadInput, suggest
from pat_tui.domain.experiment.options import MachineOptions, RunOptions
from pat_tui.domain.inference import model
from pat_tui.domain.inference.model import HostedPreset, Preset, Source
from pat_tui.domain.machine import Gpu
from pat_tui.domain.units import format_size
from pat_tui.host import hardware
from pat_tui.host.progress import say
from pat_tui.serving.llamacpp.build import find_program
from pat_tui.serving.weights import model_files
from pat_tui.serving.weights.model_files import Weights

Confirm = Callable[[str], bool]  # asks the user a question
ModelSource = Preset | HostedPreset | Source | Path


def model_source(name: str) -> ModelSource:
    """What a value of --model names: a preset, a file on Hugging Face, or a file here."""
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


def obtain(source: ModelSource) -> Weights:
    """The model's weights, which are downloaded if they are not here yet."""
    if isinstance(source, HostedPreset):
        raise BadInput(
            f"{source.name} runs at {source.server.url}, so it has no weights here",
            "Use it with `pat run --model`.",
        )
    if isinstance(source, Path):
        return model_files.inspect(source)
    return model_files.fetch(source.source if isinstance(source, Preset) else source)


def local_model(options: RunOptions, confirm: Confirm) -> tuple[str, Weights, Preset | None]:
    """The name, weights and preset of the model to serve. Quick checks come before a download."""
    gpus = hardware.usable_gpus(options.machine.gpus)
    source = model_source(options.model) if options.model else _choose_preset(gpus, confirm)
    require_gpu(source, gpus, options.machine)
    find_program(options.machine.llama_server, gpu=bool(gpus))
    weights, preset = obtain(source), source if isinstance(source, Preset) else None
    return preset.name if preset else weights.path.stem, weights, preset


def require_gpu(source: ModelSource, gpus: Sequence[Gpu], options: MachineOptions) -> None:
    if isinstance(source, Preset) and source.needs_gpu and not gpus and options.gpus != ():
        raise BadInput(
            f"{source.name} needs a GPU, and there is none for it",
            "See `pat doctor`, or choose a preset for the CPU from `pat model list`. "
            "--gpus none runs it on the CPU all the same, very slowly.",
        )


def default_context(source: ModelSource | None) -> int:
    return source.context if isinstance(source, Preset) else model.DEFAULT_CONTEXT


def offered_preset(gpus: Sequence[Gpu]) -> Preset:
    """The best preset that fits in the free memory."""
    free = sum(gpu.memory_free for gpu in gpus)
    return model.best_preset(list(presets().values()), free, hardware.free_memory())


def _choose_preset(gpus: Sequence[Gpu], confirm: Confirm) -> Preset:
    preset = offered_preset(gpus)
    reason = f"{preset.name} is the best preset that fits this machine"
    if model_files.is_fetched(preset.source):
        say(f"{reason}; --model chooses another.")
    elif not confirm(f"{reason}. Download it ({format_size(preset.size)})?"):
        raise BadInput(
            "no model was chosen", f"Add --model {preset.name}: {reason}. See `pat model list`."
        )
    return preset
