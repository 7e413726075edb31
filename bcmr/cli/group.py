"""The table of commands, and what holds for all of them."""

import importlib
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, cast

import click

# By job, each command with the module that defines it. Only the module of the command that runs is imported.
JOBS = {
    "Make a model": {"train": "train", "teach": "teach", "calibrate": "quality"},
    "Label text": {"lookup": "lookup", "predict": "predict"},
    "Find the reasons": {"report": "report", "patterns": "browse", "examples": "browse"},
    "Measure a model": {"evaluate": "evaluate", "compare": "compare", "curve": "quality"},
    "Put it to work": {"serve": "production", "export": "production", "rollback": "production"},
    "Check and set up": {"info": "train", "verify": "train", "completion": "completion"},
}
_MODULES = {name: module for commands in JOBS.values() for name, module in commands.items()}


class _OnDemand(Mapping[str, click.Command]):
    def __getitem__(self, name: str) -> click.Command:
        command: click.Command = getattr(importlib.import_module(f"bcmr.cli.{_MODULES[name]}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(_MODULES)

    def __len__(self) -> int:
        return len(_MODULES)


def _refuse_repeats(context: click.Context, arguments: list[str]) -> None:
    """Click would silently keep an option's last value."""
    _, _, given = context.command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            raise click.UsageError(f"{'/'.join(option.opts)} takes one value, and was given {times} times.", context)


class Commands(click.Group):
    def __init__(self, **settings: Any) -> None:
        super().__init__(commands=cast(Any, _OnDemand()), **settings)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:  # as it is while a shell completes
            _refuse_repeats(click.Context(command, ctx, name), arguments)
        return name, command, arguments

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _MODULES))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl((name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names)
