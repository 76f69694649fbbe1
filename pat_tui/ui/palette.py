"""The command palette of a run's or a sweep's screen."""

from functools import partial
from typing import cast

from textual.command import DiscoveryHit, Hit, Hits, Provider

from pat_tui.ui.experiment_screen import ExperimentScreen

_APP_ENTRIES = [
    ("Open another run", "app.list_runs"),
    ("Switch the theme", "app.switch_theme"),
    ("Help", "app.help"),
    ("Quit", "app.quit"),
]


class Palette(Provider):
    async def discover(self) -> Hits:
        for name, action in self._entries([]):
            yield DiscoveryHit(name, partial(self.screen.run_action, action))

    async def search(self, query: str) -> Hits:
        words, matcher = query.lower().split(), self.matcher(query)
        for rank, (name, action) in enumerate(self._entries(words), start=1):
            if all(_matches(word, name) for word in words):
                run = partial(self.screen.run_action, action)
                yield Hit(1 / rank, matcher.highlight(name), run, name)

    def _entries(self, words: list[str]) -> list[tuple[str, str]]:
        return [*cast(ExperimentScreen, self.screen).palette_entries(words), *_APP_ENTRIES]


def _matches(word: str, name: str) -> bool:
    """Words match by their start, but ids only in full: `stop t1` must not offer `Stop t12`."""
    parts = name.lower().split()
    return any(part.startswith(word) for part in parts) if word.isalpha() else word in parts
