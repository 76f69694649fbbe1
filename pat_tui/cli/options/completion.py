"""The names that the Tab key offers. Only folders are read, so that it is quick."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from pat_tui.host.folders import bundled_folder, runs_folder


def complete_task(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    files = sorted(bundled_folder().glob("tasks/*/task.toml"))
    return _names_or_paths((file.parent.name for file in files), typed, ".toml", ".py")


def complete_model(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    files = sorted(bundled_folder().glob("models/**/*.toml"))
    return _names_or_paths((file.stem for file in files), typed, ".toml", ".gguf")


def complete_run(ctx: click.Context, param: click.Parameter, typed: str) -> list[CompletionItem]:
    locks = []
    with suppress(OSError):
        locks = sorted(runs_folder().glob("*/lock"), key=lambda lock: -lock.stat().st_mtime)
    return _names_or_paths((lock.parent.name for lock in locks), typed, ".csv")


def _names_or_paths(names: Iterable[str], typed: str, *suffixes: str) -> list[CompletionItem]:
    """bash completes paths only when it is given no name, so nearby ones are listed as names."""
    found = [name for name in names if name.startswith(typed)]
    if not found:
        return [CompletionItem(typed, type="file")]
    with suppress(OSError):
        found += [
            path.name
            for path in sorted(Path().glob("[!.]*"))
            if path.name.startswith(typed) and (path.suffix in suffixes or path.is_dir())
        ]
    return [CompletionItem(name) for name in dict.fromkeys(found) if name == shlex.quote(name)]
