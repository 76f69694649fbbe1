"""The command palette's entries."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol, cast

from textual.command import DiscoveryHit, Hit, Hits, Provider


@dataclass(frozen=True)
class Choice:
    """`action` is as in a key binding of the screen."""

    name: str
    action: str


APP_CHOICES = (
    Choice("Open another run", "app.list_runs"),
    Choice("Switch the theme", "app.switch_theme"),
    Choice("Help", "app.help"),
    Choice("Quit", "app.quit"),
)


class Offering(Protocol):
    def choices(self, words: list[str]) -> Iterator[Choice]:
        """All that can be done now, also to any team or agent that the words name."""


class Palette(Provider):
    """For a screen that is Offering."""

    async def discover(self) -> Hits:
        for choice in cast(Offering, self.screen).choices([]):
            yield DiscoveryHit(choice.name, partial(self.screen.run_action, choice.action))

    async def search(self, query: str) -> Hits:
        """By whole words and their starts: a fuzzy match for `stop t1` would offer `Stop t12`."""
        words, matcher = query.lower().split(), self.matcher(query)
        for place, choice in enumerate(cast(Offering, self.screen).choices(words), start=1):
            own = choice.name.lower().split()
            if all(word in own or (word.isalpha() and _starts_one(word, own)) for word in words):
                run = partial(self.screen.run_action, choice.action)
                yield Hit(1 / place, matcher.highlight(choice.name), run, choice.name)


def _starts_one(word: str, words: list[str]) -> bool:
    return any(other.startswith(word) for other in words)
