"""pat doctor"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click

from pat_tui.cli.options.shared import engine_options, json_option
from pat_tui.cli.output.terminal import show, show_json


@click.command("doctor")
@engine_options
@json_option
def command(gpus: Sequence[int] | None, llama_server: Path | None, as_json: bool) -> int:
    """Check each part by using it, and say how to mend what fails."""
    from pat_tui.engine.maintenance.doctor import check_up

    checks = []
    for check in check_up(gpus, llama_server):
        checks.append(check)
        if not as_json:
            show(f"{'ok' if check.ok else 'FAILED':<7} {check.name:<11} {check.detail}")
            if check.fix:
                show(f"{'':<19} {check.fix}")
    healthy = all(check.ok for check in checks)
    if as_json:
        show_json({"ok": healthy, "checks": [asdict(check) for check in checks]})
    return 0 if healthy else 1
