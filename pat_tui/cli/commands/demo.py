"""pat demo"""

from typing import Any

import click

from pat_tui.cli.commands.machine.setup import install_missing
from pat_tui.cli.commands.run import start
from pat_tui.cli.options.shared import run_options
from pat_tui.cli.output.terminal import show

_TEAM_SIZE = 3
# Without a working time, one agent's `tail -f` could keep everyone waiting for minutes.
_BUDGET = {"turns": 16, "tokens": 600, "working_time": 90.0}
_NOTIFY = (
    "The demo uses --notify on, so agents are told of unread posts. "
    "It shows how pat works, and is too small to say anything about teams."
)


@click.command("demo")
@run_options
def command(**given: Any) -> None:
    """Watch two teams of three work on the starter task, with a model that runs anywhere.

    Takes the options of `pat run`.
    """
    from pat_tui.catalog.presets import DEMO_PRESET, find_preset
    from pat_tui.catalog.tasks import STARTER_TASK
    from pat_tui.domain.inference.model import HostedPreset

    given["team_size"] = given["team_size"] or min(_TEAM_SIZE, given["agents"] or _TEAM_SIZE)
    if not any(given[unit] for unit in _BUDGET):
        given |= _BUDGET
    if given["notify"] is None and given["forum"] and given["team_size"] > 1:
        given["notify"] = True
        show(_NOTIFY)
    if given["server"] or isinstance(find_preset(given["model"] or ""), HostedPreset):
        install_missing(building=False)
    else:
        given["model"] = given["model"] or DEMO_PRESET
        install_missing(building=not given["llama_server"], gpus=given["gpus"])
    start(task=STARTER_TASK, **given)
