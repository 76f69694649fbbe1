import sqlite3
import threading
from contextlib import closing

from pat_tui.domain.inference.chat import Usage
from pat_tui.domain.machine import Gpu, MachineSample, ReplicaSample, ServingSample
from pat_tui.domain.units import GIB
from pat_tui.domain.verdict import Verdict
from pat_tui.store.reader import Reader
from pat_tui.ui.panes.chart import ScoreChart
from pat_tui.ui.panes.events import EventTable
from pat_tui.ui.panes.leaderboard import Leaderboard
from pat_tui.ui.panes.machine import MachineTable
from pat_tui.ui.run import poller
from pat_tui.ui.widgets.header import Notice
from tests.support.stored_run import run_spec, stored_run
from tests.ui.watching import SMALL, watching


async def test_the_cursor_stays_on_its_team_when_ranks_change(run):
    await run.score("a1", 3)
    await run.score("a3", 2)
    async with watching(run.folder) as console:
        await console.press("j")
        await run.score("a5", 9)
        await console.is_on("3 t2", Leaderboard)
        await console.click("t3", Leaderboard, times=2)
        await console.sees("Forum of t3")


async def test_a_solo_run_of_250_has_no_forum_and_keeps_its_cursor_in_view(tmp_path):
    spec = run_spec(250, 1, direction="minimize")
    async with stored_run(tmp_path, spec) as run, watching(run.folder, SMALL) as console:
        await console.press("2", "end")
        await console.is_on("t250", Leaderboard)
        assert not {"posts", "Post", "Forums"} & set(console.text().split())
        await run.score("a250", -1.234567891e-05)
        await console.is_on("1 t250 -1.2346e-05", Leaderboard)
        await console.press("enter")
        await console.sees("Transcript of a250")


async def test_the_chart_takes_the_largest_scores(run):
    for score in (-1.7e308, 0.0, 1.7e308):
        await run.turn("a1", Usage(0, 0, 100))
        await run.score("a1", score)
    async with watching(run.folder, SMALL) as console:
        await console.sees("t1", ScoreChart)


async def test_a_replica_is_counted_once_and_one_that_is_down_says_so(run):
    gpus = tuple(Gpu(n, f"u{n}", "H100", None, GIB, 80 * GIB) for n in range(3))
    wide = ReplicaSample(1, ("u0", "u1"), 8, 5, Usage(100, 90, 0))
    down = ReplicaSample(2, ("u2",), 0, 0, Usage())
    async with watching(run.folder, SMALL) as console:
        await console.sees("No readings yet.", MachineTable)
        await run.writer.machine(MachineSample(1, GIB, GIB, gpus, ServingSample((wide, down))))
        for text in ("n/a", "5/8 0 90%", "↑ GPU0", "✗ down"):
            await console.sees(text, MachineTable)


async def test_the_feed_keeps_only_the_newest_events(run, monkeypatch):
    monkeypatch.setattr(poller, "KEPT_EVENTS", 3)
    async with watching(run.folder) as console:
        for score in range(1, 6):
            await run.score("a1", score)
        await console.is_on("scored 5", EventTable)
        assert console.text(EventTable).count("scored") == 3


async def test_errors_are_shown_above_every_view_and_in_full_in_the_log(run):
    async with watching(run.folder, SMALL) as console:
        await console.press("5")
        await run.submit("a1", Verdict.error("verify.py timed out"))
        await run.writer.state("a2", "lost", "its container died, " * 30 + "for good")
        await console.sees("1 verifier error. Latest: verify.py timed out", Notice)
        await console.sees("1 lost agent. Latest: its container died", Notice)
        await console.click("WAS LOST", EventTable, times=2)
        await console.sees("for good")
        await console.press("enter")
        await run.writer.engine_ended("failed", "the server ran out of memory")
        await console.sees("Run failed: the server ran out of memory", Notice)


async def test_a_finished_run_shows_its_winner_takes_only_exclusions_and_quits_at_once(tmp_path):
    async with stored_run(tmp_path) as run:
        await run.score("a4", 2.5)
        await run.finish()
    async with watching(run.folder, SMALL) as console:
        await console.sees("Winner: t2, with 2.5 by a4, in submissions/a4-1", Notice)
        await console.press("s", "S", "x")
        await console.sees("Reason")
        await console.press("?", "enter")
        await console.sees("Exclude t2?")
        await console.press("y")
        await console.is_on("t2 ⊘", Leaderboard)
        await console.press("q")
        await console.has_quit()


async def test_a_failed_read_is_shown_until_reading_works_again(run):
    async with watching(run.folder) as console:
        with closing(sqlite3.connect(run.folder.database)) as db:
            db.execute("ALTER TABLE machine_samples RENAME TO hidden")
            await console.sees("Not updating: cannot read", Notice)
            db.execute("ALTER TABLE hidden RENAME TO machine_samples")
        await console.until(lambda: "Not updating" not in console.text())


async def test_keys_work_while_a_read_is_stuck(run, monkeypatch):
    stuck, released, status = threading.Event(), threading.Event(), Reader.status

    def slow_status(reader):
        stuck.set()
        released.wait()
        return status(reader)

    async with watching(run.folder) as console:
        monkeypatch.setattr(Reader, "status", slow_status)
        try:
            await console.until(stuck.is_set)
            await console.press("j")
            await console.is_on("t2", Leaderboard)
        finally:
            released.set()


async def test_zoom_and_theme_keys_work(run):
    async with watching(run.folder, SMALL) as console:
        await console.press("z")
        await console.until(lambda: "Machine" not in console.text())
        await console.press("z", "t")
        await console.sees("Machine")
        assert not console.app.current_theme.dark


async def test_the_palette_opens_any_agent_and_offers_the_apps_own_actions(run):
    async with watching(run.folder) as console:
        await console.choose("Open Agents at a5")
        await console.sees("Transcript of a5")
        await console.press("1")
        await console.is_on("t3", Leaderboard)
        await console.press("4")
        await console.sees("Submissions of a5")
        await console.choose("Quit")
        await console.sees("Quit the console?")


async def test_focus_and_cursor_show_without_colour(run, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with watching(run.folder, SMALL) as console:
        await console.sees("┃▌ t1", Leaderboard)
        assert "┃" not in console.text(MachineTable)


async def test_every_view_comes_back_from_a_tiny_terminal(run):
    await run.act("a1", ("shell", {"command": "ls"}, "out"), text="Words.")
    await run.score("a1", 1)
    await run.post("a1", "Title", "Body")
    await run.writer.machine(MachineSample(12, GIB, 8 * GIB, ()))
    async with watching(run.folder, SMALL) as console:
        await console.pilot.resize_terminal(10, 4)
        await console.press("3", "4", "5", "2")
        await console.pilot.resize_terminal(*SMALL)
        await console.sees("Body")
        await console.press("3")
        await console.sees("Words.")
