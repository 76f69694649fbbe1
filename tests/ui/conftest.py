from collections.abc import AsyncIterator
from pathlib import Path

import pytest

from pat_tui.ui.run.screen import RunScreen
from tests.support.stored_run import StoredRun, stored_run


@pytest.fixture(autouse=True)
def quick_refresh(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(RunScreen, "POLL_SECONDS", 0.1)
    monkeypatch.delenv("NO_COLOR", raising=False)


@pytest.fixture
async def run(tmp_path: Path) -> AsyncIterator[StoredRun]:
    """A live run of three teams of two."""
    async with stored_run(tmp_path / "run") as stored:
        yield stored
