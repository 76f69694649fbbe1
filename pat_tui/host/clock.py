"""The clock for stored times. Within a process, changes to the system's clock do not affect it."""

import time


class _Clock:
    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def now(self) -> float:
        return time.monotonic() + self._offset

    def not_before(self, stored: float) -> None:
        """Advances to `stored`, in case the system's clock was set back before a run resumed."""
        self._offset += max(0.0, stored - self.now())


CLOCK = _Clock()
