"""The bottom line, which lists the keys that work now. Each can also be clicked.

Textual's Footer mounts a widget for each key whenever the focus moves, and so lays out and paints
the whole screen twice more. This is one line of text.
"""

from collections.abc import Iterable

from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.style import Style
from textual.widgets import Static

OPTIONAL = "optional"  # the id of a binding that is listed only if there is room


class KeyBar(Static):
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    KeyBar {
        dock: bottom;
        height: 1;
        padding-left: 1;
        background: $surface;
        text-wrap: nowrap;
        text-overflow: clip;
    }
    """

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, self._show)

    def _show(self, screen: Screen[object]) -> None:
        if not screen.is_active:
            return  # under a dialog, a change would only cost a repaint
        keys: dict[str, Binding] = {}  # by action, so that each action shows only its first key
        for active in screen.active_bindings.values():
            if active.binding.show:
                keys.setdefault(active.binding.action, active.binding)
        labels = self._labels(keys.values())
        if not _fit(labels, screen):
            labels = self._labels(binding for binding in keys.values() if binding.id != OPTIONAL)
        self.update(Content("  " if _fit(labels, screen) else " ").join(labels), layout=False)

    def _labels(self, bindings: Iterable[Binding]) -> list[Content]:
        return [
            Content.assemble(
                (self.app.get_key_display(binding), "bold $accent"), f" {binding.description}"
            ).stylize(Style.from_meta({"@click": f"app.simulate_key('{binding.key}')"}))
            for binding in bindings
        ]


def _fit(labels: Iterable[Content], screen: Screen[object]) -> bool:
    return sum(label.cell_length + 2 for label in labels) <= screen.size.width
