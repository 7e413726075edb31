"""`bcmr predict`."""

import sys
from io import BufferedIOBase
from typing import TYPE_CHECKING, cast

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, show
from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError

if TYPE_CHECKING:
    pass


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="OUT",
    help="A .csv, .tsv, .jsonl or .parquet file. Default: standard output.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "tsv", "jsonl", "parquet"]),
    help="What to write, where OUT's name does not say.",
)
@click.option("--sentences", is_flag=True, help="A row for each sentence, with its source row.")
@click.option("--explain", is_flag=True, help="Add the deciding patterns.")
@shared.read_options
def predict(
    file: str,
    model_path: str | None,
    output: str | None,
    form: str | None,
    sentences: bool,
    explain: bool,
    options: ReadOptions,
) -> None:
    """Copy a table, adding a label and a score to each row. FILE - is a stream of JSON lines.

    \b
    Example:
      bcmr predict export.xlsx -o labelled.csv --explain
      tail -f reviews.jsonl | bcmr predict -
    """
    model = shared.open_model(model_path, labels_a_file=True)
    output = None if output == "-" else output
    with Reporter(draws=bool(output)) as progress:
        if file == "-":
            from bcmr.labelling.stream import label_lines

            if output or sentences or form not in (None, "jsonl"):
                raise BcmrError(
                    "`predict -` answers each JSON line with one on standard output. "
                    "For -o, --format or --sentences, name a file."
                )
            for answers in label_lines(model, cast(BufferedIOBase, sys.stdin.buffer), options.text_columns, explain):
                show(answers)
            return
        from bcmr.corpus.source import open_source
        from bcmr.labelling.tables import Request, predict_table

        predict_table(
            model, open_source(file, options, progress), options, Request(output, form, sentences, explain), progress
        )


COMMANDS = (predict,)
