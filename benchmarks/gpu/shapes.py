"""The offline check's two models, and how much work each step gives them."""

from dataclasses import dataclass

from benchmarks.slots import LONG_COMMAND
from benchmarks.workload import Work
from tests.support.tiny_model import Dimensions


@dataclass(frozen=True)
class Shape:
    """The sizes are meant to keep each step under ten minutes on a 24 GB card."""

    dimensions: Dimensions
    context: int
    swap_prompt: int
    swap_generated: int
    tune_context: int
    tune_seconds: float
    layout_repeats: int
    long_command: float
    serving_context: int

    def work(self, room):
        """For benchmarks.serving. Contexts start between a tenth and a half full."""
        agents, team_size = {1: (6, 6), 4: (12, 6), 16: (20, 10)}[room]
        return Work(room, agents, team_size, 2, self.serving_context, first_results=(0.1, 0.5))


SHAPES = {
    "27b": Shape(
        Dimensions(  # Qwen3.8-27B's
            trained_context=262_144,
            vocabulary=248_320,
            layers=64,
            width=5120,
            feed_forward=17_408,
            heads=24,
            kv_heads=4,
            head=256,
            rope_sections=(11, 11, 10, 0),
            state=128,
            key_heads=16,
            value_heads=48,
        ),
        context=65_536,
        swap_prompt=8192,
        swap_generated=4096,
        tune_context=32_768,
        tune_seconds=10,
        layout_repeats=2,
        long_command=LONG_COMMAND,
        serving_context=4096,
    ),
    "small": Shape(
        Dimensions(
            trained_context=32_768,
            vocabulary=1024,
            layers=4,
            width=256,
            feed_forward=256,
            heads=2,
            kv_heads=1,
            head=64,
            rope_sections=(3, 3, 2, 0),
            state=32,
            key_heads=2,
            value_heads=4,
        ),
        context=4096,
        swap_prompt=512,
        swap_generated=512,
        tune_context=2048,
        tune_seconds=1,
        layout_repeats=1,
        long_command=3,
        serving_context=2048,
    ),
}
