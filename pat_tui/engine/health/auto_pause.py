"""Pausing a run while the machine is unfit for it, and going on once it is fit again."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import one_line

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 15.0


class AutoPause:
    """Each kind of trouble is set and lifted on its own. `changed` is told when a pause begins
    or ends. A hold is no command: it is not an intervention, and does not outlive the engine."""

    def __init__(
        self, show: Callable[[str], None], report: Callable[[str], None], halting: asyncio.Event
    ) -> None:
        self.changed: Callable[[], None] = lambda: None
        self._show = show
        self._report = report
        self._halting = halting
        self._troubles: dict[str, PatError] = {}
        self._changes = Counter[str]()
        self._checking: dict[str, asyncio.Lock] = {}

    @property
    def trouble(self) -> PatError | None:
        return next(iter(self._troubles.values()), None)

    def changes(self, kind: str) -> int:
        """How often this kind has been set or lifted so far."""
        return self._changes[kind]

    def set(self, kind: str, trouble: PatError | None) -> None:
        if str(self._troubles.get(kind)) == str(trouble):
            return
        self._changes[kind] += 1
        before = self.trouble
        if trouble:
            self._troubles[kind] = trouble
        else:
            del self._troubles[kind]
        now = self.trouble
        self._show(f"{now}\nThe run then goes on by itself." if now else "")
        # A cause can quote a program's output, which would fill the log with a line for each try.
        if (now and now.fix) != (before and before.fix):
            self._report(
                one_line(f"Paused: {now.cause}. {now.fix}", 1000) if now else "The pause is over."
            )
        if not (before and now):
            self.changed()

    async def outlast(self, kind: str, check: Callable[[], Awaitable[PatError | None]]) -> bool:
        """Holds the run until `check` finds no trouble. Returns whether it found any."""
        async with self._checking.setdefault(kind, asyncio.Lock()):
            pause, found = _FIRST_PAUSE, False
            while trouble := await check():
                found = True
                self.set(kind, trouble)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            self.set(kind, None)
            return found

    async def wait_for_database(self, trouble: PatError | None) -> bool:
        """The writer's patience, which ends when the run is stopped."""
        self.set("database", trouble)
        if trouble:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halting.wait(), _FIRST_PAUSE)
        return not self._halting.is_set()
