"""The GPU check with a real preset and real containers. Exits 1 on a miss."""

import asyncio
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.figures import missed, target
from benchmarks.gpu.parking import check_parking
from benchmarks.sides import Bench
from benchmarks.slots import with_commands
from pat_tui.cli.options.shared import engine_options
from pat_tui.cli.output.steps import TerminalProgress
from pat_tui.cli.output.terminal import show
from pat_tui.engine.planning.models import model_source, obtain, offered_preset
from pat_tui.host import hardware
from pat_tui.host.progress import report_to
from tests.support.lab import Lab, wait_until
from tests.support.pools import Talker, evaluated_per_new, local_pool, opening


async def _scheduling(bench, reply_tokens):
    """Each command takes as long as the reply before it."""
    machine = {"gpus": bench.gpus, "llama_server": bench.program}
    async with local_pool(bench.weights, 8192, slots=4, **machine) as pool:
        agents = range(16 * len(pool.replicas))
        talkers = [Talker(f"a{n}", opening(500), 100, reply_tokens) for n in agents]
        use = await with_commands(pool, talkers, 4, 8, lambda _, reply: reply.seconds)
        target("evaluated/new", evaluated_per_new(talkers, pool.contexts.opening_tokens), most=1.15)
        target("slots busy", use.busy, least=0.9)


def _whole_run(lab, model, on_gpu, reply_tokens):
    """With the slots and context that pat chooses, and a server killed on the way."""
    budget = ["--agents", 20, "--tokens", 4 * reply_tokens]
    show(
        lab.pat(
            "run", "circle-packing", "--out", lab.run_folder, "--model", model, *budget, "--detach"
        ).stdout
    )
    target("times that the plan had to shrink", lab.value("SELECT count(*) FROM incidents"), most=0)
    wait_until(lambda: lab.value("SELECT count(*) FROM turns"), 3600)
    lab.kill_replica()
    wait_until(lambda: not lab.status()["pid"], 7200)
    agents = lab.agents().values()
    target("agents unfinished after a kill", sum(a["state"] != "finished" for a in agents), most=0)
    target("cache misses", lab.status()["cache_misses"], most=0)
    if on_gpu:
        use = "SELECT max(value ->> 'percent') FROM machine_samples, json_each(gpus)"
        target("highest GPU use, percent", lab.value(use) or 0, least=1)
        target("GPU-seconds stored", lab.value("SELECT sum(gpu_seconds) FROM teams"), least=1)


@click.command()
@click.option("--model", help="A preset or a GGUF file. [the best preset that fits]")
@click.option("--reply-tokens", default=512, help="The length of each reply. [512]")
@engine_options
def main(model, reply_tokens, gpus, llama_server):
    usable = hardware.usable_gpus(gpus)
    if not usable and gpus is None:
        raise click.UsageError("no GPU is visible. --gpus none tries the same steps on the CPU.")
    model = model or offered_preset(usable).name
    bench = Bench(obtain(model_source(model)), tuple(gpu.index for gpu in usable), llama_server)
    asyncio.run(check_parking(bench))
    asyncio.run(_scheduling(bench, reply_tokens))
    with tempfile.TemporaryDirectory() as folder:
        lab = Lab(Path(folder))
        lab.environment["PAT_GPUS"] = ",".join(str(gpu.index) for gpu in usable) or "none"
        lab.environment["PAT_LLAMA_SERVER"] = str(llama_server or "")
        try:
            _whole_run(lab, model, bool(usable), reply_tokens)
        finally:
            lab.close()
    sys.exit(bool(missed))


if __name__ == "__main__":
    report_to(TerminalProgress())
    main()
