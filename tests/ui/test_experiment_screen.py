from pat_tui.ui.run.screen import RunScreen
from tests.ui.watching import watching


async def test_a_draw_while_the_screen_closes_does_not_crash_the_console(run, monkeypatch):
    close = RunScreen.on_unmount

    async def draw_then_close(screen):
        screen.request_draw()  # its widgets are gone by now, but its workers are not
        await console.until(lambda: screen.drawn.is_set() or console.app.return_code)
        close(screen)

    monkeypatch.setattr(RunScreen, "on_unmount", draw_then_close)
    monkeypatch.setenv("PAT_RUNS", str(run.folder.path.parent))
    async with watching(run.folder) as console:
        await console.press("3")
        await console.sees("Transcript of a1")
        await console.press("o")
        await console.sees("Choose a run")
