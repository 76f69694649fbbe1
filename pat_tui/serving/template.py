"""The chat template that a llama-server of pat's own is started with."""

from pathlib import Path

from pat_tui.domain.spec import ModelSpec


def template_options(model: ModelSpec, weights: Path, folder: Path) -> list[str]:
    """llama-server's flags for the template. `folder` is private, and outlasts every replica."""
    return []
