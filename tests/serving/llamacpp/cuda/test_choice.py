import pytest

from pat_tui.domain.errors import PatError
from pat_tui.host.hardware import Card, Driver
from pat_tui.serving.llamacpp.cuda.choice import choose

K80, P40, SPARK, THOR = Card("K80", 37), Card("P40", 61), Card("GB10", 121), Card("Thor", 110)
RTX_3090, RTX_4090, RTX_5090 = Card("RTX 3090", 86), Card("RTX 4090", 89), Card("RTX 5090", 120)
H100 = Card("H100", 90)


@pytest.mark.parametrize(
    ("cuda", "cards", "toolkit"),
    [
        ((12, 2), (RTX_3090,), (12, 2)),
        ((12, 4), (RTX_4090, RTX_3090), (12, 4)),
        ((12, 7), (H100,), (12, 4)),
        ((12, 8), (RTX_5090,), (12, 8)),
        ((13, 2), (RTX_4090,), (12, 8)),
        ((13, 0), (P40, RTX_5090), (12, 8)),
        ((13, 0), (SPARK,), (12, 9)),
    ],
)
def test_the_toolkit_suits_every_card_and_is_no_newer_than_the_driver(cuda, cards, toolkit):
    assert choose(Driver(cuda, cards)).version == toolkit


@pytest.mark.parametrize(
    ("cuda", "cards", "words"),
    [
        ((12, 4), (RTX_3090, RTX_5090), "runs CUDA 12.4.* RTX 5090 needs 12.8\nInstall driver 570"),
        ((11, 4), (RTX_3090,), "runs CUDA 11.4.* RTX 3090 needs 12.2\nInstall driver 535"),
        ((11, 4), (K80,), r"K80 \(compute capability 3.7\)"),
        ((13, 0), (P40, THOR), "P40 .* and the Thor .*\nLeave a card out"),
    ],
)
def test_a_driver_or_card_that_no_toolkit_suits_is_named(cuda, cards, words):
    with pytest.raises(PatError, match=words):
        choose(Driver(cuda, cards))
