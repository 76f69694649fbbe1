"""Values as styled text. Nothing here parses markup, and no meaning rests on colour alone."""

import time
from collections.abc import Iterable

from textual.content import Content

from pat_tui.domain.experiment.status import MemberState, RunState

SCORE_WIDTH = 11
STATE_WIDTH = 10
CLOCK_WIDTH = 8

_BLOCKS = "▁▂▃▄▅▆▇█"

_STATES: dict[RunState | MemberState, tuple[str, str]] = {
    "running": ("●", "$success"),
    "paused": ("‖", "$warning"),
    "finished": ("✓", "$primary"),
    "stopped": ("■", "$quiet"),
    "interrupted": ("!", "bold $warning"),
    "lost": ("✗", "bold $error"),
    "failed": ("✗", "bold $error"),
}


def quiet(text: str) -> Content:
    return Content.styled(text, "$quiet")


def name(text: str) -> Content:
    """A team's or an agent's id."""
    return Content.styled(text, "$secondary")


def clock(at: float) -> Content:
    return quiet(time.strftime("%H:%M:%S", time.localtime(at)))


def state(word: RunState | MemberState) -> Content:
    mark, style = _STATES[word]
    return Content.styled(f"{mark} {word}", style)


def score(value: float | None, width: int, style: str = "") -> Content:
    """Rounded to fit, since cutting a number short could drop its exponent."""
    if value is None:
        return quiet("–")  # noqa: RUF001
    roundings = [f"{value:.{digits}g}" for digits in range(10, 0, -1)]
    return Content.styled(next((r for r in roundings if len(r) <= width), roundings[-1]), style)


def count(number: int) -> str:
    """In at most five characters."""
    if number < 1000:
        return str(number)
    for unit, size in (("k", 1e3), ("M", 1e6), ("G", 1e9)):
        if (scaled := number / size) < 999.5:
            return f"{scaled:.3g}{unit}"
    return f"{number / 1e12:.3g}T"


def bar(share: float, width: int, style: str) -> Content:
    filled = round(min(1.0, max(0.0, share)) * width)
    return Content.assemble(("━" * filled, style), ("─" * (width - filled), "$faint"))


def meter(share: float, width: int, style: str = "$primary") -> Content:
    """A percentage, after a bar if there is room for one."""
    percent = f"{share:4.0%}"
    if width < 8:
        return Content(percent.rjust(width))
    return Content.assemble(bar(share, width - 5, style), " ", percent)


def spark(shares: Iterable[float | None], style: str) -> Content:
    """A column for each share from 0 to 1, and a gap for each None."""
    columns = (" " if s is None else _BLOCKS[round(min(1.0, max(0.0, s)) * 7)] for s in shares)
    return Content.styled("".join(columns), style)
