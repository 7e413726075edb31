"""What holds for every command."""

import importlib
import pkgutil

import click
import pytest

import bcmr.cli
from bcmr.cli.group import JOBS
from bcmr.cli.main import bcmr as group

NAMES = [name for commands in JOBS.values() for name in commands]


def test_the_help_lists_every_command_under_its_job(cli):
    modules = [importlib.import_module(f"bcmr.cli.{found.name}") for found in pkgutil.iter_modules(bcmr.cli.__path__)]
    defined = {value.name for module in modules for value in vars(module).values() if type(value) is click.Command}
    assert defined == set(NAMES)
    printed = cli("--help").out
    places = [printed.index(line) for job, names in JOBS.items() for line in (job, *(f"\n  {n}  " for n in names))]
    assert places == sorted(places)


@pytest.mark.parametrize("name", NAMES)
def test_an_option_of_one_value_cannot_be_repeated(cli, name):
    for option in group.get_command(None, name).params:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            with pytest.raises(click.UsageError, match=f"{option.opts[-1]} takes one value, and was given 2 times"):
                cli(name, option.opts[0], "1", f"{option.opts[-1]}=2")


def test_flags_lists_and_texts_may_repeat(cli, model_path, corpus):
    assert cli("lookup", "-m", model_path, "--json", "--json", "--", "-m", "-m").out.count('"text": "-m"') == 2
    assert "accuracy" in cli("evaluate", "-m", model_path, corpus, "--positive", 4, "--positive", 5).out
