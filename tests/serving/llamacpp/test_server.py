from pathlib import Path

import pytest

from pat_tui.domain.inference.serving import ReplicaPlan
from pat_tui.serving.llamacpp.server import ServerConfig


def command(slots, gpus=()):
    plan = ReplicaPlan(gpus=gpus, devices="", slots=slots)
    return ServerConfig(Path("server"), Path("model"), plan, 4096, 60, ()).command(Path("socket"))


@pytest.mark.parametrize(("slots", "batch"), [(1, 512), (6, 480), (8, 512), (12, 480), (33, 512)])
def test_on_the_cpu_a_batch_is_a_multiple_of_16_and_of_the_slots_if_it_can_be(slots, batch):
    words = command(slots)
    assert words[words.index("--ubatch-size") + 1] == str(batch)


def test_on_a_gpu_the_batch_is_left_to_the_server():
    assert "--ubatch-size" not in command(12, gpus=("GPU-0",))
