"""An agent's submissions, and the selected one against the one before it or any other."""

import asyncio
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from pat_tui.domain.experiment.history import PastSubmission
from pat_tui.domain.text import one_line
from pat_tui.store.files import Files, read_files
from pat_tui.store.reader import Reader
from pat_tui.ui.agents.table import Roll, roll_call
from pat_tui.ui.run.poller import Snapshot
from pat_tui.ui.run.view import View
from pat_tui.ui.submissions.pages import diff_page, files_page, outcome, verdict_page
from pat_tui.ui.widgets import cells
from pat_tui.ui.widgets.page import Document, Paragraph
from pat_tui.ui.widgets.table import Column, Table


def _name(submission: PastSubmission) -> str:
    """As its folder is named."""
    return f"{submission.agent}-{submission.number}"


def _feedback(submission: PastSubmission, _: int) -> Content:
    return cells.quiet(
        one_line(submission.verdict.feedback[:300], 300) if submission.verdict else ""
    )


class History(Table[PastSubmission]):
    """Newest first. `base` may be another agent's."""

    def __init__(self) -> None:
        columns: list[Column[PastSubmission]] = [
            Column("", 1, self._mark),
            Column("#", 3, lambda submission, _: cells.quiet(str(submission.number)), right=True),
            Column("turn", 5, lambda submission, _: str(submission.turn), right=True),
            Column("verdict", 15, lambda submission, _: outcome(submission)),
            Column("feedback", 8, _feedback, grows=True),
        ]
        super().__init__(columns, key=_name, empty="Nothing submitted yet.")
        self.base: PastSubmission | None = None

    def is_base(self, submission: PastSubmission) -> bool:
        return self.base is not None and _name(submission) == _name(self.base)

    def _mark(self, submission: PastSubmission, _: int) -> Content:
        return Content.styled("◆" if self.is_base(submission) else "", "$accent")


class Submissions(View):
    SCOPED_CSS = False

    DEFAULT_CSS = """
    Submissions {
        layout: grid;
        grid-size: 2 2;
        grid-columns: 24 1fr;
        grid-rows: 2fr 3fr;
        Document { column-span: 2; }
    }
    .-wide Submissions {
        grid-size: 3 1;
        grid-columns: 24 2fr 3fr;
        grid-rows: 1fr;
        Document { column-span: 1; }
    }
    """

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("b,space", "mark_base", "Compare with this"),
        Binding("f", "toggle_files", "Files or changes"),
    ]

    def __init__(self, reader: Reader) -> None:
        super().__init__(id="submissions")
        self._reader = reader
        self._roll = Roll()
        self._history = History()
        self._page = Document()
        self._whole_files = False
        self._open: tuple[PastSubmission | None, PastSubmission | None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._roll, self._history, self._page)

    @property
    def subject(self) -> str | None:
        return str(self._roll.held) if self._roll.held else None

    def enter(self, team: str, agent: str | None) -> None:
        self._roll.select(agent)
        self.screen.set_focus(self._history)

    async def show(self, snapshot: Snapshot) -> None:
        self._roll.set_rows(roll_call(snapshot, snapshot.status.teams))
        agent, history = str(self._roll.held), self._history
        history.set_rows((await asyncio.to_thread(self._reader.submissions, agent))[::-1])
        history.label(f"Submissions of {agent}", f"◆ {_name(history.base)}" if history.base else "")
        new, old = pair = history.selected, self._compared_with()
        if pair != self._open:
            self._page.open(await asyncio.to_thread(self._read, new, old) if new else [])
            changes = f"Changes from {_name(old)} to" if old else "Files of"
            self._page.label(f"{changes} {_name(new)}" if new else "Files")
            self._open = pair

    def action_mark_base(self) -> None:
        history, selected = self._history, self._history.selected
        history.base = None if selected and history.is_base(selected) else selected
        history.refresh()
        self.post_message(self.Changed())

    def action_toggle_files(self) -> None:
        self._whole_files = not self._whole_files
        self.post_message(self.Changed())

    def on_table_chosen(self) -> None:
        self.screen.focus_next()

    def _compared_with(self) -> PastSubmission | None:
        history, selected = self._history, self._history.selected
        if self._whole_files or selected is None or history.is_base(selected):
            return None
        return history.base or next(iter(history.rows[history.cursor + 1 :]), None)

    def _read(self, new: PastSubmission, old: PastSubmission | None) -> list[Paragraph]:
        files = self._files(new)
        rest = diff_page(self._files(old), files) if old else files_page(files)
        return [*verdict_page(new), *rest]

    def _files(self, submission: PastSubmission) -> Files:
        return read_files(self._reader.run.submission(submission.agent, submission.number))
