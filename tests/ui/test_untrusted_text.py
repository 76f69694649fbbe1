import unicodedata

import pytest
from rich.cells import cell_len

from pat_tui.domain import limits
from pat_tui.domain.verdict import Verdict
from pat_tui.ui.activity import Activity
from pat_tui.ui.forum import Forum
from pat_tui.ui.header import Header
from pat_tui.ui.notices import Notices
from pat_tui.ui.post import PostView
from tests.support.stored_run import run_spec, stored_run
from tests.ui.watching import LARGE, SMALL, watching

WRITTEN = "[bold]a[/] [/] [@click=app.quit]b \x1b[2J\x07\x00\x9b\u202e 大き"
SHOWN = r"[bold]a[/] [/] [@click=app.quit]b \x1b[2J\x07\x00\x9b\u202e 大き"


def assert_intact(lines, width):
    assert {cell_len(line) for line in lines} == {width}
    assert not [char for char in "".join(lines) if unicodedata.category(char) == "Cc"]


async def test_markup_and_escape_codes_are_shown_as_written(tmp_path):
    async with stored_run(tmp_path, run_spec(task=WRITTEN, label="[/]")) as run:
        await run.post("a1", WRITTEN, f"body\t{WRITTEN}\r")
        await run.submit("a1", Verdict.error(WRITTEN))
        await run.writer.engine_ended("failed", WRITTEN)
        async with watching(run, LARGE) as console:
            for pane in (Header, Forum, Activity):
                await console.sees(SHOWN, pane)
            await console.sees(f"body {SHOWN}", PostView)
            await console.sees(f"failed: {SHOWN}", Notices)
            await console.sees(f"Latest: {SHOWN}", Notices)
            assert_intact(console.lines(), LARGE[0])


@pytest.mark.parametrize("filler", ["x", "大", "\x1b"])
async def test_the_longest_line_wraps_and_can_be_read_to_its_end(run, filler):
    await run.post("a1", filler * limits.POST_TITLE, filler * (limits.POST_BODY - 4) + " END")
    async with watching(run, SMALL) as console:
        await console.sees("Post 1", PostView)
        await console.press("shift+tab", "end")
        await console.sees("END", PostView)
        assert_intact(console.lines(), SMALL[0])
