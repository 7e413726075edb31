"""`bcmr predict`."""

import sys
from dataclasses import replace
from io import BufferedIOBase
from typing import Any, cast

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, show
from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="OUT",
    help="A .csv, .tsv, .jsonl, .parquet or .xlsx file. Default: standard output.",
)
@click.option(
    "--format",
    "form",
    type=click.Choice(["csv", "tsv", "jsonl", "parquet", "xlsx"]),
    help="What to write, where OUT's name does not say.",
)
@click.option("--sentences", is_flag=True, help="A row for each sentence, with its source row.")
@click.option("--subjects", is_flag=True, help="A row for each mention of a subject, labelled by what is said of it.")
@click.option("--topics", type=shared.PATH, metavar="FILE", help="With --subjects: your own, as for `report`.")
@click.option("--explain", is_flag=True, help="Add the deciding patterns.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability; with --top, each listed label's.")
@click.option("--top", type=click.IntRange(1), metavar="K", help="List the K likeliest labels.")
@shared.read_options
def predict(
    file: str,
    model_path: str | None,
    output: str | None,
    form: str | None,
    subjects: bool,
    topics: str | None,
    options: ReadOptions,
    **added: Any,
) -> None:
    """Copy a table, adding a label and a score to each row. FILE - is a stream of JSON lines.

    \b
    Example:
      bcmr predict export.xlsx -o labelled.csv --explain
      tail -f reviews.jsonl | bcmr predict -
    """
    from bcmr.labelling.labels import Labeller, Request

    output, request, subjects = None if output == "-" else output, Request(**added), subjects or bool(topics)
    if subjects and (request.sentences or request.probabilities or request.top):
        raise BcmrError("--subjects gives rows of its own. Leave out --sentences, --probabilities and --top.")
    if file == "-" and (output or subjects or form not in (None, "jsonl")):
        raise BcmrError(
            "`predict -` answers JSON lines on standard output. For -o, --format or --subjects, name a file."
        )
    counting = shared.open_counting_model(model_path, labels_a_file=True) if subjects else None
    model = counting or shared.open_model(model_path, labels_a_file=True)
    with Reporter(draws=bool(output)) as progress:
        if file == "-":
            from bcmr.labelling.stream import label_lines

            for answers in label_lines(Labeller(model, request), cast(BufferedIOBase, sys.stdin.buffer), options):
                show(answers)
            return
        from bcmr.corpus.source import open_source
        from bcmr.labelling.tables import Output, predict_table

        source = open_source(file, options, progress)
        if counting:
            from bcmr.subjects.find import subjects_of

            request = replace(request, subjects=subjects_of(counting, source, topics))
        predict_table(model, source, options, request, Output(output, form), progress)
