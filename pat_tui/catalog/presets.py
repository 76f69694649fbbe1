"""The bundled model presets."""

from pat_tui.catalog.reading import read_settings
from pat_tui.domain.model import Preset
from pat_tui.host.folders import bundled_folder

DEMO_PRESET = "smollm2-360m"


def presets() -> dict[str, Preset]:
    """By name, smallest first."""
    files = (bundled_folder() / "models").glob("*.toml")
    found = [read_settings(file, Preset, default_name=file.stem) for file in files]
    return {preset.name: preset for preset in sorted(found, key=lambda preset: preset.size)}
