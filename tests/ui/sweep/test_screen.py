import asyncio
from functools import partial

import pytest

from pat_tui.domain.errors import BadInput
from pat_tui.store.experiment import ExperimentFolder
from pat_tui.ui.panes.events import EventTable
from pat_tui.ui.sweep.panes import CellTable, ExpectedBestChart, ExpectedBestTable
from pat_tui.ui.sweep.poller import SweepPoller
from pat_tui.ui.sweep.screen import SweepScreen
from tests.support.lab import wait_until
from tests.support.scripted import Say, by_seed, paced
from tests.support.sweeps import rows, sweep
from tests.ui.sample_run import sample_sweep
from tests.ui.watching import watching


@pytest.fixture(autouse=True)
def quick_sweep_refresh(monkeypatch):
    monkeypatch.setattr(SweepScreen, "POLL_SECONDS", 0.1)


async def test_a_live_sweep_is_steered_and_its_curves_grow(lab, serve):
    submitting = False

    async def script(asked):
        answer = by_seed(asked) if submitting else Say()
        reply = Say(answer.calls, tokens=10**6 if answer.calls else 1)
        return await paced(lambda _: reply)(asked)

    options = {"team_sizes": "1,2", "agents": 2, "tokens": 4000, "detach": True}
    await asyncio.to_thread(partial(sweep, lab, serve(script), **options))
    async with watching(ExperimentFolder(lab.run_folder)) as console:
        await console.sees("Pause all")
        await console.sees("The curves begin when a team finishes.", ExpectedBestChart)
        await console.press("P")
        await console.until(lambda: console.text(CellTable).count("paused") == 2)
        await console.press("j", "enter")
        await console.sees("1 team of 2")
        await console.press("escape")
        await console.is_on("number-k2", CellTable)
        await console.choose("Resume the sweep")
        await console.is_on("running", CellTable)
        await console.press("p")
        await console.is_on("paused", CellTable)

        submitting = True
        await console.sees("o solo agents", ExpectedBestChart)
        await console.press("k")
        await console.is_on("number-k1 ✓ finished 2/2", CellTable)
        best = max(score for _, score in rows(lab, "SELECT score FROM bests"))
        await console.sees(f"2 2 {best:g}", ExpectedBestTable)
        await console.press("q")
        await console.sees("The sweep can go on")
        await console.press("s")
        await console.has_quit()
    await asyncio.to_thread(wait_until, lambda: not lab.processes())
    assert [cell["state"] for cell in lab.status()["cells"]] == ["finished", "stopped"]


async def test_a_cells_problem_shows_on_the_sweeps_screen_and_opens_in_full(tmp_path):
    async with watching(await sample_sweep(tmp_path)) as console:
        await console.sees("1 problem. Latest: circle-packing-k2 [red]")
        await console.click("[red]", EventTable, times=2)
        await console.sees("the end")


def test_a_sweep_whose_folder_has_gone_is_an_error_that_the_screen_can_show(tmp_path):
    with pytest.raises(BadInput, match="still there"):
        SweepPoller(ExperimentFolder(tmp_path / "moved")).poll()
