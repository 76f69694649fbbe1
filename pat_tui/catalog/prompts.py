"""Reading a folder of prompts that replace pat's own."""

from collections.abc import Mapping
from pathlib import Path

from pat_tui.catalog.reading import read_text
from pat_tui.domain.errors import BadInput, suggest

_SUFFIXES = (".jinja", ".jinja2", ".j2", ".md", ".txt")


def load_prompts(folder: Path, bundled: Mapping[str, str]) -> dict[str, str]:
    """The folder's prompts by name, less any that are the same as the `bundled` ones."""
    if not folder.is_dir():
        raise BadInput(
            f"--prompts {folder} is not a folder", "Give a folder with a file such as system.jinja."
        )
    found: dict[str, str] = {}
    for file in sorted(folder.iterdir()):
        name = file.name.lower().partition(".")[0].replace("_", "-")
        if name in ("", "readme") or file.suffix.lower() not in _SUFFIXES:
            continue
        if name not in bundled:
            raise BadInput(f"{file} is none of pat's prompts", suggest(name, bundled))
        if name in found:
            raise BadInput(f"{folder} holds two prompts named {name}", "Remove one.")
        found[name] = read_text(file).strip()
    if not found:
        raise BadInput(
            f"{folder} holds no prompt",
            f"Add NAME.jinja, where NAME is any of: {', '.join(bundled)}.",
        )
    return {name: text for name, text in found.items() if text != bundled[name].strip()}
