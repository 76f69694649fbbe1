"""pat task"""

import click

from pat_tui.catalog.tasks import bundled_tasks
from pat_tui.cli.terminal import show_table


@click.group("task")
def command() -> None:
    """Work with tasks."""


@command.command("list")
def list_tasks() -> None:
    """List the bundled tasks."""
    show_table([(task.settings.name, task.settings.description) for task in bundled_tasks()])
