"""`bcmr completion`."""

import click


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
    Example:
      eval "$(bcmr completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(context.find_root().command, {}, "bcmr", "_BCMR_COMPLETE", f"{shell}_source")
