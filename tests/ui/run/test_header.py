from pat_tui.domain.inference.model import TokenPrices
from pat_tui.ui.run.header import RunHeader
from tests.support.stored_run import run_spec, stored_run
from tests.ui.watching import SMALL, watching


async def test_the_header_shows_what_is_spent_and_a_capped_run_says_how_to_go_on(tmp_path):
    spec = run_spec()
    model = spec.model.model_copy(update={"prices": TokenPrices(1, 1, 1)})
    spec = spec.model_copy(update={"model": model, "dollars": 20})
    async with stored_run(tmp_path / "run", spec) as run:
        await run.writer.charge("first", "a1", 9)
        run.writer.confirm_charge("first", 1.25)
        async with watching(run.folder, SMALL) as console:
            await console.sees("$1.25 of $20.00", RunHeader)
            run.writer.cap(20, reached=True)
            await run.writer.engine_ended("stopped", None)
            await console.sees("`pat resume --dollars MORE` continues it.")
