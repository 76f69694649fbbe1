"""Pauses a run while the machine has a fault, and resumes it when the fault is gone."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable

from pat_tui.domain.errors import PatError
from pat_tui.domain.text import one_line

_FIRST_DELAY, _MAX_DELAY = 1.0, 15.0
_GOES_ON = "\nThe run then goes on by itself."


class AutoPause:
    """Each kind of trouble is set and cleared on its own, and the run is paused while any is set.

    This is not an intervention, and does not outlive the engine. `show` is given the current
    reason, `report` a line for the run's log, and `on_change` is called as a pause begins or ends.
    """

    def __init__(
        self,
        show: Callable[[str], None],
        report: Callable[[str], None],
        on_change: Callable[[], None],
    ) -> None:
        self.changes = Counter[str]()  # how often each kind has been set or cleared
        self._show = show
        self._report = report
        self._on_change = on_change
        self._troubles: dict[str, PatError] = {}
        self._shown: dict[str, str] = {}
        self._checking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @property
    def trouble(self) -> PatError | None:
        return next(iter(self._troubles.values()), None)

    def set(self, kind: str, trouble: PatError | None, *, ends_by_itself: bool = True) -> None:
        if str(self._troubles.get(kind)) == str(trouble):
            return
        self.changes[kind] += 1
        before = self.trouble
        if trouble:
            self._troubles[kind] = trouble
            self._shown[kind] = f"{trouble}{_GOES_ON if ends_by_itself else ''}"
        else:
            del self._troubles[kind], self._shown[kind]
        now = self.trouble
        self._show(next(iter(self._shown.values()), ""))
        # A cause can quote a program's output, which would fill the log with a line for each try.
        if (now and now.fix) != (before and before.fix):
            self._report(
                one_line(f"Paused: {now.cause}. {now.fix}", 1000) if now else "The pause is over."
            )
        if not (before and now):
            self._on_change()

    async def wait_until_clear(
        self, kind: str, check: Callable[[], Awaitable[PatError | None]]
    ) -> bool:
        """Pauses the run until `check` finds no trouble. Returns whether it found any."""
        async with self._checking[kind]:
            delay, found = _FIRST_DELAY, False
            while trouble := await check():
                found = True
                self.set(kind, trouble)
                await asyncio.sleep(delay)
                delay = min(2 * delay, _MAX_DELAY)
            self.set(kind, None)
            return found
