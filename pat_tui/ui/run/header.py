"""What the run is and how it stands, above the tabs."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.content import Content
from textual.widgets import Static, Tab, Tabs

from pat_tui.domain.experiment.spec import RunSpec
from pat_tui.domain.experiment.status import RunStatus
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_duration
from pat_tui.ui.run.pace import seconds_left, token_rate
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.widgets import cells

BADGE = Content.styled(" pat ", "bold reverse $primary")

_DOT = cells.quiet(" · ")


class Header(VerticalGroup):
    """`views` maps each view's key to its id, which is also its name."""

    DEFAULT_CSS = """
    Header {
        background: $surface;
        padding: 0 1;

        Static { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        #identity { width: 1fr; }
        .figures { width: auto; padding-left: 1; }
        Tabs { width: 1fr; height: 1; }
        Tabs Underline { display: none; }
        Tab { color: $quiet; }
        Tab.-active { color: $primary; background: $primary 18%; text-style: bold; }
        Tab.-active:nocolor { text-style: bold reverse; }
    }
    """

    def __init__(self, spec: RunSpec, views: Sequence[tuple[str, str]]) -> None:
        super().__init__()
        self.tabs = Tabs(*(Tab(f"{key} {view.title()}", id=view) for key, view in views))
        self.tabs.can_focus = False
        self._estimates = spec.cell is None  # a cell gets only part of the servers' rate
        self._identity = Static(_identity(spec), id="identity")
        self._progress = Static(classes="figures")
        self._result = Static(classes="figures")

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self._identity, self._progress)
        yield HorizontalGroup(self.tabs, self._result)

    def show(self, snapshot: Snapshot) -> None:
        usage = _usage(snapshot.status) if self.screen.has_class("-wide") else []
        result = _DOT.join([*usage, _best(snapshot.status)])
        progress = _progress(snapshot, self._estimates)
        for label, content in ((self._progress, progress), (self._result, result)):
            shown = str(label.content)
            if content.plain != shown:
                label.update(content, layout=len(content) != len(shown))


def _identity(spec: RunSpec) -> Content:
    details = filter(None, (spec.lineup, spec.model_in_harness, spec.label))
    task = Content.styled(f" {one_line(spec.task.settings.name, 100)}", "bold")
    return _DOT.join([BADGE + task, *(one_line(detail, 100) for detail in details)])


def _progress(snapshot: Snapshot, estimates: bool) -> Content:
    status = snapshot.status
    parts = [cells.state(status.state) + f" {format_duration(int(status.seconds))}"]
    if status.spending:
        parts.append(Content.styled(str(status.spending), "bold"))
    estimate = seconds_left(status, token_rate(snapshot.machine)) if estimates else None
    limit = status.wall_seconds_left
    if limit is not None and (estimate is None or limit < estimate):
        parts.append(_figure(format_duration(int(limit)), "left"))
    elif estimate is not None:
        rounded = (
            f"{estimate / 60:.0f}m" if 60 <= estimate < 3570 else format_duration(int(estimate))
        )
        parts.append(_figure(f"~{rounded}", "left"))
    return _DOT.join(parts)


def _usage(status: RunStatus) -> list[Content]:
    usage = status.usage
    return [
        _figure(cells.count(status.tokens_so_far), "tokens out"),
        _figure(cells.count(usage.prompt_tokens), "in"),
        _figure(f"{usage.cached_share:.0%}", "cached"),
    ]


def _best(status: RunStatus) -> Content:
    if status.best is None:
        return cells.quiet("no valid score")
    score = cells.score(status.best.score, cells.SCORE_WIDTH, "bold $success")
    return cells.quiet("best ") + score + cells.name(f" {status.best.team}")


def _figure(value: str, unit: str) -> Content:
    return Content.styled(value, "bold") + cells.quiet(f" {unit}")
