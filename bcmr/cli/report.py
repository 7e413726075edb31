"""`bcmr report`."""

from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say
from bcmr.corpus.options import ReadOptions


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    default="report.html",
    metavar="PAGE",
    show_default=True,
    help="The page to write.",
)
@click.option("--csv", "csv_path", type=shared.PATH, metavar="FILE", help="Also write the table of subjects as CSV.")
@click.option("--by", metavar="COLUMN", help="Compare the values of this column, such as hotels.")
@click.option("--date-column", metavar="COLUMN", help="Follow complaints over time.")
@click.option(
    "--period",
    type=click.Choice(["day", "week", "month", "quarter", "year"]),
    help="Default: the shortest that gives at most 24.",
)
@click.option("--date-format", metavar="FORMAT", help="How dates are written, such as %d/%m/%Y.")
@click.option(
    "--topics",
    type=shared.PATH,
    metavar="FILE",
    help="Synonyms to group, as lines like 'queue: line, wait'; 'hide: menu' hides a subject.",
)
@shared.read_options
def report(
    file: str, model_path: str | None, output: str, csv_path: str | None, options: ReadOptions, **questions: Any
) -> None:
    """Write one page on what reviewers complain about, and whether it is getting worse.

    \b
    Example:
      bcmr report export.csv --by hotel --date-column date -o report.html
    """
    from bcmr.corpus.source import open_source
    from bcmr.corpus.writer import check_output, write_tables
    from bcmr.report.findings import Questions, find
    from bcmr.report.page import write_page
    from bcmr.report.table import subject_tables

    model = shared.open_counting_model(model_path, labels_a_file=True)
    with Reporter() as progress:
        source = open_source(file, options, progress)
        inputs = [*source.table.files, *filter(None, [questions["topics"]])]
        page = check_output(output, inputs)
        csv_path = csv_path and check_output(csv_path, [*inputs, page])
        findings = find(model, source, options, Questions(**questions), progress)
        write_page(findings, page)
        if csv_path:
            write_tables(subject_tables(findings), csv_path, "csv")
    counts = findings.reviews.counts
    say(f"Wrote {page}, on {counts['reviews']:,} reviews; dropped {counts['duplicates']:,} duplicates.")
