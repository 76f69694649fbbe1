"""pat task"""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from pat_tui.cli.options.shared import PATH, TEXT, json_option, task_argument, task_gpus_option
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
@click.argument("folder", type=PATH)
@click.option("--pip", type=TEXT, multiple=True, help="A package for its containers. Repeatable.")
@click.option("--data", type=PATH, help="A folder to show them at /data.")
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

    Exits with 1 if the verifier fails on any of them, or cannot tell them apart.
    """
    from pat_tui.cli.event_loop import run_async
    from pat_tui.engine.task_resources import task_to_judge
    from pat_tui.judge.task_check import grader_fault, task_warnings, try_task

    loaded, gpus = task_to_judge(task, task_gpus)
    trials = run_async(try_task(loaded, gpus))
    verdicts = {name.replace("_", " "): v for name, v in vars(trials).items() if v}
    errors = [name for name, verdict in verdicts.items() if verdict.status == "error"]
    warnings = list(task_warnings(loaded, trials))
    fault = None if errors else grader_fault(loaded, trials)
    status = 1 if errors or fault else 0
    if as_json:
        show_json({"ok": not status, **asdict(trials), "warnings": warnings, "fault": fault})
        return status
    rows = [("Submission", "Verdict", "Score", "Feedback")]
    for name, v in verdicts.items():
        rows.append((name, v.status, format_score(v.score), one_line(v.feedback, 60)))
    show_table(rows)
    for warning in warnings:
        show(f"WARNING: {warning}")
    if errors:
        show(f"ERROR on the {errors[0]} submission: {verdicts[errors[0]].feedback}")
    elif fault:
        show(f"ERROR: {fault}")
    elif not warnings:
        show("No fault was found.")
    return status
