"""Process-wide settings that keep keys quick on a large screen (see benchmarks/console.py).

Textual makes tens of thousands of objects for a frame, many of them in cycles. With Python's
defaults, collecting them takes a third of the console's time, in noticeable pauses.
"""

import gc
import os

_FULL_COLLECTION_DUE, _FULL_COLLECTION_FORCED = 4, 20  # in collections of the middle generation


def tune() -> None:
    """Must be called before Textual is imported."""
    os.environ.setdefault("TEXTUAL_FPS", "120")  # a key's effect waits for the next frame
    os.environ.setdefault("ESCDELAY", "25")  # milliseconds; even over SSH, a key arrives whole
    gc.set_threshold(10_000, 2, _FULL_COLLECTION_FORCED)


def collect_if_due() -> None:
    """Runs a full collection early, while the user is idle, so that none interrupts a key."""
    if gc.get_count()[2] >= _FULL_COLLECTION_DUE:
        gc.collect()
