"""What the run is, and how it stands."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static

from pat_tui.domain.chat import Usage
from pat_tui.domain.spec import RunSpec
from pat_tui.domain.status import Best, RunStatus
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration, format_score
from pat_tui.ui import cells


class Header(VerticalGroup):
    DEFAULT_CSS = """
    Header {
        background: $surface;
        padding: 0 1;

        Static {
            height: 1;
            text-wrap: nowrap;
            text-overflow: ellipsis;
        }
        .left { width: 1fr; }
        .right { width: auto; padding-left: 2; }
    }
    """

    def __init__(self, spec: RunSpec) -> None:
        super().__init__()
        self._identity = Static(_identity(spec), classes="left")
        self._state = Static(classes="right")
        self._best = Static(classes="left")
        self._usage = Static(classes="right")

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self._identity, self._state)
        yield HorizontalGroup(self._best, self._usage)

    def show(self, status: RunStatus) -> None:
        elapsed = format_duration(int(status.seconds))
        for label, content in (
            (self._state, Content.assemble(cells.state(status.state), "  ", (elapsed, "bold"))),
            (self._best, _best(status.best)),
            (self._usage, _usage(status.usage)),
        ):
            shown = str(label.content)
            if content.plain != shown:
                label.update(content, layout=len(content) != len(shown))


def _identity(spec: RunSpec) -> Content:
    details = [spec.lineup, spec.model.name, *([spec.label] if spec.label else [])]
    return Content.assemble(
        (" pat ", "bold $background on $primary"),
        (f" {one_line(spec.task.settings.name, 100)}", "bold"),
        *(cells.quiet(" · ") + one_line(detail, 100) for detail in details),
    )


def _best(best: Best | None) -> Content:
    if best is None:
        return cells.quiet("no valid score yet")
    return Content.assemble(
        cells.quiet("best "),
        (format_score(best.score), "bold $success"),
        (f" {best.team} {best.agent}", "$secondary"),
    )


def _usage(usage: Usage) -> Content:
    parts = [
        (cells.count(usage.generated_tokens), " tokens out"),
        (cells.count(usage.prompt_tokens), " in"),
    ]
    if usage.prompt_tokens:
        parts.append((f"{usage.cached_tokens / usage.prompt_tokens:.0%}", " cached"))
    return cells.quiet(" · ").join(
        Content.assemble((value, "bold"), cells.quiet(unit)) for value, unit in parts
    )
