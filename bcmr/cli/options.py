"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from bcmr.cli.terminal import say
from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError

if TYPE_CHECKING:
    from bcmr.model.base import Model
    from bcmr.model.counting import CountingModel

Command = Callable[..., None]
PATH = click.Path(readable=False)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


model_option = click.option(
    "-m",
    "--model",
    "model_path",
    type=PATH,
    metavar="MODEL",
    help="The model's folder, file or URL. Default: $BCMR_MODEL, else ./model, else the built-in model.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
vote_option = click.option(
    "--vote",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="paper: the unweighted vote of whole-sentence patterns.",
)
resource_options = together(
    click.option("--workers", type=click.IntRange(1), metavar="N", help="How many cores to use. Default: all."),
    click.option("--memory", metavar="SIZE", help="A budget for the whole local run, such as 4GB."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster: tcp://host:port, or a scheduler file."),
    click.option(
        "--shards", type=PATH, metavar="DIR", help="Keep finished work in this folder or URL, and resume from it."
    ),
    click.option(
        "--processes/--threads",
        default=None,
        help="Run workers as processes or as threads. Default: processes from 16 workers, on a large corpus.",
    ),
)


def read_options(command: Command) -> Command:
    """Adds the flags that say how to read a file, and passes them on as `options`."""

    @functools.wraps(command)
    def with_options(**arguments: Any) -> None:
        flags = {name: arguments.pop(name) for name in inspect.signature(ReadOptions.of).parameters}
        command(options=ReadOptions.of(**flags), **arguments)

    return together(
        click.option(
            "--text-column",
            multiple=True,
            metavar="COLUMN",
            help="The review's column, by name or number from 1. Repeat to add a title.",
        ),
        click.option("--rating-column", metavar="COLUMN", help="The rating's column, by name or number."),
        click.option(
            "--positive",
            multiple=True,
            metavar="VALUES",
            help="Ratings that are positive, such as 7-10 or 'yes,maybe'.",
        ),
        click.option(
            "--negative",
            multiple=True,
            metavar="VALUES",
            help="Ratings that are negative. With only one of the two, all others are the other class.",
        ),
        click.option(
            "--encoding", metavar="NAME", help="The text's encoding, where it is not UTF-8, UTF-16 or Windows-1252."
        ),
        click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or number from 1."),
        click.option("--label-separator", metavar="SEP", help="What stands between the labels of a row with several."),
        click.option(
            "--language",
            metavar="CODE",
            help="The reviews' language, such as fr. Default: found from them. "
            "Give a model's own to label a file in another.",
        ),
    )(with_options)


def open_model(path: str | None, *, labels_a_file: bool = False) -> "Model":
    from bcmr.loading.built_in import find_model, model_folder
    from bcmr.model.base import DEMO_NOTE

    model = find_model(path, say)
    if model.is_demo and labels_a_file and not path:
        raise BcmrError(f"{DEMO_NOTE} To label a file with it anyway, name it: -m {model_folder(path)}")
    if model.is_demo:
        say(DEMO_NOTE)
    return model


def open_counting_model(path: str | None, *, labels_a_file: bool = False) -> "CountingModel":
    from bcmr.model.counting import CountingModel

    model = open_model(path, labels_a_file=labels_a_file)
    if not isinstance(model, CountingModel):
        raise BcmrError(f"This command needs a counting model, and this one was trained with --method {model.method}.")
    return model
