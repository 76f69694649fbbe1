"""Which CUDA toolkit suits a driver and its cards. Nothing here looks at the machine."""

from dataclasses import dataclass

from pat_tui.domain.errors import PatError
from pat_tui.host.hardware import Card, Driver, Version


@dataclass(frozen=True)
class Toolkit:
    """`driver` is the first Linux driver series to run it, and `gcc` a version that nvcc takes."""

    version: Version
    driver: int
    gcc: int
    architectures: frozenset[int]


_TO_HOPPER = frozenset({50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90})
# Best first. 12.8 covers every GeForce from the GTX 900 to the RTX 50, and later drivers run it.
# CUDA 13 is left out: it drops the cards before 7.5, and adds none for a workstation.
TOOLKITS = (
    Toolkit((12, 8), 570, 13, _TO_HOPPER | {100, 101, 120}),
    Toolkit((12, 9), 575, 13, _TO_HOPPER | {100, 101, 103, 120, 121}),
    Toolkit((12, 4), 550, 12, _TO_HOPPER),
    Toolkit((12, 2), 535, 12, _TO_HOPPER),
)


def choose(driver: Driver) -> Toolkit:
    """The best toolkit that compiles for every card, and is no newer than the driver."""
    able = [each for each in TOOLKITS if driver.architectures <= each.architectures]
    for toolkit in able:
        if toolkit.version <= driver.cuda:
            return toolkit
    if able:
        oldest = min(able, key=lambda toolkit: toolkit.version)
        newest = max(driver.cards, key=lambda card: card.architecture)
        raise PatError(
            f"the NVIDIA driver runs CUDA {dotted(driver.cuda)}, but llama-server for the "
            f"{newest.name} needs {dotted(oldest.version)}",
            f"Install driver {oldest.driver} or newer, or use the CPU with --gpus none.",
        )
    raise PatError(
        f"pat knows no CUDA toolkit that compiles for {_listed(driver.cards)}",
        "Leave a card out with CUDA_VISIBLE_DEVICES, name a toolkit of your own with CUDA_HOME, "
        "or use the CPU with --gpus none.",
    )


def objection(version: Version, architectures: frozenset[int], driver: Driver) -> str | None:
    """Why a toolkit that the user installed cannot be used, or None if it can."""
    if not runs_on(version, driver):
        return f"CUDA {dotted(version)} is too new for a driver that runs {dotted(driver.cuda)}"
    if left := tuple(card for card in driver.cards if card.architecture not in architectures):
        return f"CUDA {dotted(version)} does not compile for {_listed(left)}"
    return None


def known_fault(version: Version) -> str | None:
    return "llama.cpp has a reported fault with CUDA 13.2" if version == (13, 2) else None


def runs_on(version: Version, driver: Driver) -> bool:
    """Machine code from a toolkit runs on any driver of the same major version, or a later one."""
    # From 12.8 llama.cpp compresses its kernels in a way that drivers read only from 12.4.
    return version[0] <= driver.cuda[0] and (version < (12, 8) or driver.cuda >= (12, 4))


def dotted(version: Version) -> str:
    return f"{version[0]}.{version[1]}"


def _listed(cards: tuple[Card, ...]) -> str:
    names = (f"the {card.name} (compute capability {card.architecture / 10})" for card in cards)
    return " and ".join(dict.fromkeys(names))
