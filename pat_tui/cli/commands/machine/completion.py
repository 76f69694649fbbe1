"""pat completion, and the names that the Tab key offers. Only folders are read, so it is quick."""

import shlex
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from pat_tui.host.folders import bundled_folder, runs_folder


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that makes the Tab key complete pat's commands.

    \b
    In ~/.bashrc:                   eval "$(pat completion bash)"
    In ~/.zshrc, after compinit:    eval "$(pat completion zsh)"
    In ~/.config/fish/config.fish:  pat completion fish | source
    """
    completion = get_completion_class(shell)
    assert completion is not None
    print(completion(ctx.find_root().command, {}, "pat", "_PAT_COMPLETE").source())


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
