"""pat task"""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from pat_tui.cli.options.shared import TEXT, json_option, task_argument, task_gpus_option
from pat_tui.cli.output.terminal import show, show_json, show_table
from pat_tui.domain.text import one_line
from pat_tui.domain.units import format_score


@click.group("task")
def command() -> None:
    """Work with tasks."""


@command.command("list")
def list_tasks() -> None:
    """List the bundled tasks."""
    from pat_tui.catalog.tasks import bundled_tasks

    show_table([(task.settings.name, task.settings.description) for task in bundled_tasks()])


@command.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--pip", type=TEXT, multiple=True, help="A package for its containers. Repeatable.")
@click.option("--data", type=click.Path(path_type=Path), help="A folder to show them at /data.")
def new(folder: Path, pip: tuple[str, ...], data: Path | None) -> None:
    """Write a small task that works, to be changed into your own."""
    from pat_tui.catalog.scaffold import write_task

    for file in write_task(folder, pip, data):
        show(str(file))
    show(f"Edit these, and then try them with: pat task check {shlex.quote(str(folder))}")


@command.command()
@task_argument
@task_gpus_option
@json_option
def check(task: str, task_gpus: tuple[int, ...] | None, as_json: bool) -> int:
    """Judge an empty submission, the baseline twice and the reference.

    Exits with 1 if the verifier fails on any of them.
    """
    import asyncio

    from pat_tui.cli.judging import task_to_judge
    from pat_tui.judge.task_check import doubts, try_task

    loaded, gpus = task_to_judge(task, task_gpus)
    trials = asyncio.run(try_task(loaded, gpus))
    verdicts = {name.replace("_", " "): v for name, v in vars(trials).items() if v}
    errors = {name: v.feedback for name, v in verdicts.items() if v.status == "error"}
    warnings = list(doubts(loaded, trials))
    if as_json:
        show_json({"ok": not errors, **asdict(trials), "warnings": warnings})
        return int(bool(errors))
    rows = [
        (name, v.status, format_score(v.score), one_line(v.feedback, 60))
        for name, v in verdicts.items()
    ]
    show_table([("Submission", "Verdict", "Score", "Feedback"), *rows])
    for warning in warnings:
        show(f"WARNING: {warning}")
    for name, feedback in list(errors.items())[:1]:
        show(f"ERROR on the {name} submission: {feedback}")
    if not (warnings or errors):
        show("No fault was found.")
    return int(bool(errors))
