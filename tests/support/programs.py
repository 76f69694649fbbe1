"""Shell scripts that stand in for system programs."""

import shutil
from pathlib import Path

import pytest


class FakePath:
    """Becomes the whole PATH, so that no real program but the harmless few can be reached."""

    def __init__(self, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        self.folder = folder
        self._record = folder / "calls"
        folder.mkdir()
        self._record.touch()
        for name in ("sh", "cp", "mkdir", "rm", "chmod"):
            (folder / name).symlink_to(shutil.which(name) or name)
        monkeypatch.setenv("PATH", str(folder))

    def add(self, name: str, script: str = "") -> Path:
        path = self.folder / name
        path.unlink(missing_ok=True)
        path.write_text(f'#!/bin/sh\necho "{name} $*" >> "{self._record}"\n{script}\n')
        path.chmod(0o755)
        return path

    def calls(self, name: str = "") -> list[str]:
        return [line for line in self._record.read_text().splitlines() if line.startswith(name)]
