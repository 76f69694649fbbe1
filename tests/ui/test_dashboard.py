import sqlite3
import threading
from contextlib import closing

import pytest

from pat_tui.domain.chat import Usage
from pat_tui.domain.machine import Gpu, MachineSample
from pat_tui.domain.units import GIB
from pat_tui.domain.verdict import Verdict
from pat_tui.store.reader import Reader
from pat_tui.ui import activity
from pat_tui.ui.activity import Activity
from pat_tui.ui.agents import Agents
from pat_tui.ui.forum import Forum
from pat_tui.ui.header import Header
from pat_tui.ui.leaderboard import Leaderboard
from pat_tui.ui.machine import Machine
from pat_tui.ui.notices import Notices
from pat_tui.ui.post import PostView
from tests.support.stored_run import run_spec, stored_run
from tests.ui.watching import LARGE, SMALL, watching


@pytest.mark.parametrize("size", [SMALL, LARGE])
async def test_every_pane_shows_the_run(run, size):
    await run.turn("a3", Usage(8000, 6000, 5000))
    await run.score("a3", 2.635983084)
    await run.post("a3", "Hex grid", "Then polish it.", score=2.5)
    gpus = (Gpu(0, "u0", "H100", 97, 61 * GIB, 80 * GIB), Gpu(1, "u1", "H100", None, 0, 80 * GIB))
    await run.writer.machine(MachineSample(45, 41 * GIB, 128 * GIB, gpus))
    expected = {
        Header: [
            "circle-packing · 3 teams of 2 · test-model",
            "running",
            "best 2.635983084 t2 a3",
            "5k tokens out · 8k in · 75% cached",
        ],
        Leaderboard: ["1 t2 2.635983084", "25% ● running", "posts subs"],
        Agents: ["a3 2.635983084", "50% ● running", "a4"],
        Forum: ["1 a3 2.5 Hex grid"],
        PostView: ["Then polish it."],
        Machine: ["GPU0", "97%", "61/80 GiB", "GPU1", "n/a", "CPU", "45%", "41/128 GiB"],
        Activity: ["t2 a3 scored 2.635983084", "t2 a3 posted #1 Hex grid"],
    }
    async with watching(run, size) as console:
        for pane, texts in expected.items():
            for text in texts:
                await console.sees(text, pane)


async def test_the_cursor_stays_on_its_team_when_ranks_change(run):
    await run.score("a1", 3)
    await run.score("a3", 2)
    async with watching(run) as console:
        await console.press("j")
        await console.sees("Agents of t2")
        await run.score("a5", 9)
        await console.until(lambda: "3 t2" in console.cursor(Leaderboard))
        assert "Agents of t2" in console.text()
        await console.press("up", "k")
        await console.sees("Agents of t3")
        await console.pilot.click(Leaderboard, offset=(10, 3))
        await console.sees("Agents of t1")


async def test_a_solo_run_of_250_has_no_forum_and_keeps_its_cursor_in_view(tmp_path):
    spec = run_spec(250, 1, direction="minimize")
    async with stored_run(tmp_path, spec) as run, watching(run, SMALL) as console:
        assert not console.app.screen.query("Forum, PostView")
        assert "posts" not in console.text()
        assert "lower is better" in console.text()
        await console.press("end")
        await console.until(lambda: "t250" in console.cursor(Leaderboard))
        await run.score("a250", -1.234567891e-05)
        await console.until(lambda: "1 t250 -1.2346e-05" in console.cursor(Leaderboard))


async def test_the_forum_shows_the_newest_post_unless_one_is_being_read(run):
    async with watching(run) as console:
        await console.sees("No posts yet.", Forum)
        await run.post("a1", "Question", "first body")
        await console.sees("first body", PostView)
        await run.post("a2", "Answer", "second body", score=1.5, reply_to=1)
        await console.sees("2 a2 1.5 ↳1 Answer", Forum)
        await console.sees("second body", PostView)

        await console.press("tab", "tab")
        await run.post("a1", "Thanks", "third body")
        await console.sees("Thanks", Forum)
        assert "Answer" in console.cursor(Forum)
        await console.press("j")
        await console.sees("first body", PostView)

        await console.press("shift+tab", "left", "j")
        await console.sees("No posts yet.", Forum)
        await console.until(lambda: "body" not in console.text(PostView))


async def test_a_machine_with_no_gpu_says_so(run):
    async with watching(run, SMALL) as console:
        await console.sees("No readings yet.", Machine)
        await run.writer.machine(MachineSample(12, GIB, 8 * GIB, ()))
        await console.sees("no GPU", Machine)


async def test_the_feed_keeps_only_the_newest_events(run, monkeypatch):
    monkeypatch.setattr(activity, "KEPT_EVENTS", 3)
    async with watching(run) as console:
        for score in range(1, 6):
            await run.score("a1", score)
        await console.until(lambda: "scored 5" in console.cursor(Activity))
        assert console.text(Activity).count("scored") == 3


async def test_errors_are_shown_above_the_panes(run):
    async with watching(run, SMALL) as console:
        await run.submit("a1", Verdict.error("verify.py timed out"))
        await run.writer.state("a2", "lost", "its container died")
        await console.sees("1 verifier error. Latest: verify.py timed out", Notices)
        await console.sees("1 lost agent. Latest: its container died", Notices)
        await run.writer.engine_ended("failed", "the server ran out of memory")
        await console.sees("Run failed: the server ran out of memory", Notices)
        await console.sees("No winner", Notices)


async def test_the_end_of_a_run_shows_the_winner_and_its_files(run):
    await run.score("a4", 2.5)
    async with watching(run, SMALL) as console:
        assert "Winner" not in console.text()
        await run.finish()
        await console.sees("Winner: t2, with 2.5 by a4", Notices)
        files = str(run.folder.submission("a4", 1))
        await console.until(lambda: files in console.text(Notices).replace(" ", ""))


async def test_a_run_whose_engine_died_says_so(tmp_path):
    async with stored_run(tmp_path) as run:
        pass
    async with watching(run) as console:
        await console.sees("Run interrupted", Notices)


async def test_a_failed_read_is_shown_until_reading_works_again(run):
    async with watching(run) as console:
        with closing(sqlite3.connect(run.folder.database)) as db:
            db.execute("ALTER TABLE machine_samples RENAME TO hidden")
            await console.sees("Not updating: cannot read", Notices)
            db.execute("ALTER TABLE hidden RENAME TO machine_samples")
        await console.until(lambda: "Not updating" not in console.text())


async def test_keys_work_while_a_read_is_stuck(run, monkeypatch):
    stuck, released, status = threading.Event(), threading.Event(), Reader.status

    def slow_status(reader):
        stuck.set()
        released.wait()
        return status(reader)

    async with watching(run) as console:
        monkeypatch.setattr(Reader, "status", slow_status)
        try:
            await console.until(stuck.is_set)
            await console.press("j")
            await console.until(lambda: "t2" in console.cursor(Leaderboard))
        finally:
            released.set()


async def test_help_zoom_and_theme_keys_work(run):
    async with watching(run, SMALL) as console:
        await console.press("?")
        await console.sees("Stop the run; asks first")
        await console.press("escape", "z")
        await console.sees("tokens posts subs")
        assert "Machine" not in console.text()
        await console.press("z", "t")
        await console.sees("Machine")
        assert not console.app.current_theme.dark


async def test_focus_and_cursor_show_without_colour(run, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with watching(run, SMALL) as console:
        await console.sees("┃▌ t1", Leaderboard)
        assert "┃" not in console.text(Agents)


async def test_the_console_comes_back_from_a_tiny_terminal(run):
    await run.post("a1", "Title", "Body")
    await run.writer.machine(MachineSample(12, GIB, 8 * GIB, ()))
    async with watching(run, SMALL) as console:
        await console.pilot.resize_terminal(10, 4)
        await console.press("j", "k")
        await console.pilot.resize_terminal(*SMALL)
        await console.sees("Body", PostView)
