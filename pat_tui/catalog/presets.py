"""Loading model presets: the bundled ones, and the user's own files."""

import os
from pathlib import Path
from typing import TypeVar

from pat_tui.catalog.reading import read_table, require_file, validated
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.model import HostedPreset, Preset
from pat_tui.host import user_files
from pat_tui.host.folders import bundled_folder

_Preset = TypeVar("_Preset", Preset, HostedPreset)

DEMO_PRESET = "smollm2-360m"
_MANUAL = "docs/servers.md"


def presets() -> dict[str, Preset]:
    """The bundled presets that pat serves itself, by name, smallest first."""
    found = [_read(file, Preset) for file in bundled_folder().glob("models/*.toml")]
    return {preset.name: preset for preset in sorted(found, key=lambda preset: preset.size)}


def hosted_presets() -> dict[str, HostedPreset]:
    """The bundled presets for models behind a provider's API, by name."""
    files = sorted(bundled_folder().glob("models/hosted/*.toml"))
    return {file.stem: _read(file, HostedPreset) for file in files}


def find_preset(name: str) -> Preset | HostedPreset | None:
    """Loads the file `name` if that ends in .toml, and otherwise looks for a bundled preset."""
    if not name.lower().endswith(".toml"):
        return hosted_presets().get(name.lower()) or presets().get(name.lower())
    file = Path(os.path.expanduser(name))  # Path's own method fails on an unknown user
    require_file(file, f"Check its name; {_MANUAL} has an example.")
    return _read(file, Preset) if "source" in read_table(file) else _read(file, HostedPreset)


def read_template(file: Path) -> str:
    """The text of a preset's chat template."""
    require_file(file, "A preset's template is a Jinja file, named from the preset's own folder.")
    text = user_files.read_text(file).rstrip()  # blank lines at its end would end every prompt
    if "messages" not in text:
        raise BadInput(
            f"{file} is not a chat template: it never reads `messages`",
            "Write one in Jinja, or leave out the preset's template to use the model's own.",
        )
    return text


def _read(file: Path, model: type[_Preset]) -> _Preset:
    preset = validated({"name": file.stem} | read_table(file), model, file, _MANUAL)
    if isinstance(preset, Preset) and preset.template:
        template = file.absolute().parent / os.path.expanduser(preset.template)
        read_template(template)  # so that a fault shows before the model is downloaded
        return preset.model_copy(update={"template": template})
    return preset
