"""pat completion"""

import click
from click.shell_completion import get_completion_class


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
