import pytest

from pat_tui.control.server import listen
from pat_tui.domain.errors import PatError
from tests.ui.watching import watching


@pytest.fixture
async def commands(run):
    """What reaches the run's control socket."""
    received = []

    async def handle(command):
        received.append((command.action, command.target))
        return "[bold]stopping[/]"

    async with listen(run.socket, handle):
        yield received


async def test_stop_asks_first_and_shows_the_answer(run, commands):
    async with watching(run) as console:
        for refusal in ("escape", "enter"):
            await console.press("s")
            await console.sees("Stop the run?")
            await console.press(refusal)
        await console.press("s", "y")
        await console.sees("[bold]stopping[/]")
        assert commands == [("stop", None)]


async def test_a_refused_stop_shows_why(run):
    async def refuse(_):
        raise PatError("the disk is [/] full\x1b[2J", "Make room.")

    async with listen(run.socket, refuse), watching(run) as console:
        await console.press("s", "y")
        await console.sees(r"the disk is [/] full\x1b[2J")
        await console.sees("Make room.")


async def test_quitting_can_leave_the_run_going(run, commands):
    async with watching(run) as console:
        await console.press("ctrl+q", "ctrl+q")
        assert len(console.app.screen_stack) == 2
        await console.press("l")
        await console.has_quit()
    assert commands == []


async def test_quitting_can_stop_the_run(run, commands):
    async with watching(run) as console:
        await console.press("q", "s")
        await console.has_quit()
    assert commands == [("stop", None)]


async def test_the_console_stays_open_if_the_run_could_not_be_stopped(run):
    async with watching(run) as console:
        await console.press("q", "s")
        await console.sees("engine did not answer")
        assert console.app.return_code is None


async def test_an_ended_run_offers_no_stop_and_quits_at_once(run):
    await run.finish()
    async with watching(run) as console:
        await console.until(lambda: "Quit" in console.text() and "Stop" not in console.text())
        await console.press("s", "q")
        await console.has_quit()
