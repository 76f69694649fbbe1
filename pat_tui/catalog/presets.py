"""Model presets: the bundled ones, and the user's own files."""

import os
from pathlib import Path

from pat_tui.catalog.reading import read_settings, read_table, require_file
from pat_tui.domain.errors import BadInput
from pat_tui.domain.inference.model import HostedPreset, Preset
from pat_tui.host import user_files
from pat_tui.host.folders import bundled_folder

DEMO_PRESET = "smollm2-360m"
_MANUAL = "docs/servers.md"


def presets() -> dict[str, Preset]:
    """Those that pat serves itself: by name, smallest first."""
    files = (bundled_folder() / "models").glob("*.toml")
    found = [_read_preset(file) for file in files]
    return {preset.name: preset for preset in sorted(found, key=lambda preset: preset.size)}


def hosted_presets() -> dict[str, HostedPreset]:
    files = sorted((bundled_folder() / "models" / "hosted").glob("*.toml"))
    return {file.stem: read_settings(file, HostedPreset, default_name=file.stem) for file in files}


def find_preset(name: str) -> Preset | HostedPreset | None:
    """A bundled preset's name, or a file that ends in .toml."""
    if not name.lower().endswith(".toml"):
        return hosted_presets().get(name.lower()) or presets().get(name.lower())
    file = Path(os.path.expanduser(name))  # Path's own method fails on an unknown user
    require_file(file, f"Check its name; {_MANUAL} has an example.")
    try:
        if "source" in read_table(file):
            return _read_preset(file)
        return read_settings(file, HostedPreset, default_name=file.stem)
    except BadInput as error:  # the reader's advice is for tasks
        raise BadInput(error.cause, error.fix.replace("docs/tasks.md", _MANUAL)) from None


def read_template(file: Path) -> str:
    """The text of a preset's `template`."""
    require_file(file, "A preset's template is a Jinja file, named from the preset's own folder.")
    text = user_files.read_text(file).rstrip()  # blank lines at its end would end every prompt
    if "messages" not in text:
        raise BadInput(
            f"{file} is not a chat template: it never reads `messages`",
            "Write one in Jinja, or leave out the preset's template to use the model's own.",
        )
    return text


def _read_preset(file: Path) -> Preset:
    preset = read_settings(file, Preset, default_name=file.stem)
    if preset.template is None:
        return preset
    template = file.absolute().parent / os.path.expanduser(preset.template)
    read_template(template)  # so that a fault shows before the model is downloaded
    return preset.model_copy(update={"template": template})
