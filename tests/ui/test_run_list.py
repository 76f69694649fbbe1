from pat_tui.ui.widgets.header import Notice
from pat_tui.ui.widgets.table import Table
from tests.support.stored_run import stored_run
from tests.ui.watching import watching


async def test_runs_are_listed_and_opened_and_a_damaged_one_says_so(lab, monkeypatch):
    runs = lab.folder / "runs"
    monkeypatch.setenv("PAT_RUNS", str(runs))
    assert "There is no run yet" in lab.pat("watch").stdout
    for name in ("damaged", "crashed"):
        async with stored_run(runs / name) as run:
            await run.score("a1", 2.5)
    (runs / "damaged" / "run.db").write_text("not a database")

    async with watching(None) as console:
        await console.click("damaged", Table, times=2)
        await console.sees("permissions,")
        await console.click("crashed", Table, times=2)
        await console.sees("Run interrupted", Notice)
        assert console.app.run_open.path == run.folder.path
        await console.press("o")
        await console.sees("Choose a run")
        await console.press("q")
        await console.has_quit()

    listing = " ".join(lab.pat("watch").stdout.split())
    assert f"{runs}/crashed interrupted 2.5" in listing
    assert f"{runs}/damaged unreadable" in listing
    assert "needs a terminal" in lab.pat("watch", "crashed", status=2).stderr
