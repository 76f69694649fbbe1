"""Process-wide settings that keep keys quick on a large screen. benchmarks/console.py shows it.

Textual makes tens of thousands of objects for a frame, many of them in cycles. With Python's
defaults, collecting them takes a third of the console's time, in pauses that can be felt.
"""

import gc
import os

_FULL_COLLECTION_DUE, _FULL_COLLECTION_FORCED = 4, 20  # in collections of the middle generation


def tune() -> None:
    """Must come before Textual is imported."""
    os.environ.setdefault("TEXTUAL_FPS", "120")  # an answer waits for the next frame
    os.environ.setdefault("ESCDELAY", "25")  # milliseconds; over SSH too, a key is one packet
    gc.set_threshold(10_000, 2, _FULL_COLLECTION_FORCED)


def collect_if_due() -> None:
    """For a moment when nobody is waiting."""
    if gc.get_count()[2] >= _FULL_COLLECTION_DUE:
        gc.collect()
