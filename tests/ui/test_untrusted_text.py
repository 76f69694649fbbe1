import unicodedata

import pytest
from rich.cells import cell_len

from pat_tui.domain import limits
from pat_tui.domain.experiment.growth import Change
from pat_tui.domain.experiment.steering import Command
from pat_tui.domain.verdict import Verdict
from pat_tui.ui.panes.events import EventTable
from pat_tui.ui.panes.threads import PostTable
from pat_tui.ui.panes.transcript import TranscriptTable
from pat_tui.ui.run.header import RunHeader
from pat_tui.ui.views.log import InterventionTable
from pat_tui.ui.widgets.header import Notice
from pat_tui.ui.widgets.page import Document
from tests.support.stored_run import run_spec, stored_run
from tests.ui.watching import LARGE, SMALL, watching

WRITTEN = "[b]a[/] [/] [@click=app.quit] \x1b[2J\x07\x00\x9b\u202e 大"
SHOWN = r"[b]a[/] [/] [@click=app.quit] \x1b[2J\x07\x00\x9b\u202e 大"


def assert_intact(console):
    lines = console.lines()
    assert {cell_len(line) for line in lines} == {console.app.size.width}
    assert not [char for char in "".join(lines) if unicodedata.category(char) in ("Cc", "Cs")]


async def test_markup_and_escape_codes_are_shown_as_written_in_every_view(tmp_path):
    async with stored_run(tmp_path, run_spec(task=WRITTEN, label="[/]")) as run:
        calls = [(WRITTEN, WRITTEN, WRITTEN), ("shell", {"command": WRITTEN + "\ud800"}, WRITTEN)]
        await run.act("a1", *calls, text=f"said {WRITTEN}", reasoning=WRITTEN)
        await run.post("a1", WRITTEN, f"body\t{WRITTEN}\r\n```python\ncode {WRITTEN}\n```")
        files = {"[red]\x1b.py": "file [/]\x1b", "nul": WRITTEN}
        await run.submit("a1", Verdict.error(WRITTEN), files)
        await run.writer.changes(Change(Command(action="exclude", target="t1", reason=WRITTEN)))
        await run.writer.engine_ended("failed", WRITTEN)
        tour = {
            "1": {RunHeader: ["@"], EventTable: ["@"], Notice: ["failed: @", "Latest: @"]},
            "2": {PostTable: [SHOWN[:12]], Document: ["body @", "▏ code @"]},
            "3": {TranscriptTable: ["said @", "thinking @", "▸ @"]},
            "tab k enter": {TranscriptTable: ["▏ @", "→ @"]},
            "4": {"#history": [SHOWN[:12]], Document: ["@", r"[red]\x1b.py", r"[/]\x1b", "binary"]},
            "5": {InterventionTable: ["exclude t1: @"]},
        }
        async with watching(run.folder, LARGE) as console:
            for keys, panes in tour.items():
                await console.press(*keys.split())
                for pane, texts in panes.items():
                    for text in texts:
                        await console.sees(text.replace("@", SHOWN), pane)
                assert_intact(console)


@pytest.mark.parametrize("filler", ["x", "大", "\x1b"])
async def test_the_longest_line_wraps_and_can_be_read_to_its_end(run, filler):
    line = filler * (limits.POST_BODY - 4) + " END"
    await run.post("a1", filler * limits.POST_TITLE, line)
    await run.act("a1", ("shell", {"command": "cat"}, line))
    async with watching(run.folder, SMALL) as console:
        await console.press("2")
        await console.sees("Post #1")
        await console.press("enter", "end")
        await console.sees("END", Document)
        assert_intact(console)
        await console.press("3")
        await console.sees("▸ shell cat")
        await console.press("enter", "k", "enter", "end")
        await console.sees("END", TranscriptTable)
        assert_intact(console)
