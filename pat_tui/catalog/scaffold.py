"""Writing the example task that `pat task new` starts from."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from pat_tui.domain.errors import BadInput
from pat_tui.domain.task import EnvironmentTable

_TEMPLATE = Path(__file__).with_name("template")


def write_task(folder: Path, pip: Sequence[str], data: Path | None) -> list[Path]:
    """Copies the example into `folder`, and returns the files that it wrote."""
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder", "Choose another name.")
    if data and not data.is_dir():
        raise BadInput(f"--data {data} is not a folder", "Give the folder that agents may read.")
    if data and folder.resolve().is_relative_to(data.resolve()):
        raise BadInput(f"agents could read a task inside {data}", "Put the task somewhere else.")
    try:
        EnvironmentTable(pip=tuple(pip))
    except ValidationError as error:
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise BadInput(f"--pip: {cause}", "Give it once for each package.") from None
    written = []
    for source in sorted(_TEMPLATE.rglob("*")):
        if source.is_file() and "__pycache__" not in source.parts:
            written.append(file := folder / source.relative_to(_TEMPLATE))
            file.parent.mkdir(parents=True, exist_ok=True)
            text = source.read_text(encoding="utf-8")
            file.write_text(text.replace("pip = []", f"pip = {json.dumps(pip)}"), encoding="utf-8")
    if data:
        written.append(link := folder / "data")
        link.symlink_to(data.resolve())
    return written
