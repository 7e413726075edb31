"""Commands that look inside a model: patterns, examples."""

from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say, show, show_json, styled, table
from bcmr.corpus.options import ReadOptions


@click.command()
@shared.model_option
@click.option("--word", help="Only patterns with this word.")
@click.option("--shape", help="Only patterns of this shape, where * is any word: 'not * enough'.")
@click.option("--family", type=click.Choice(["phrase", "sentence"]), help="Only one family.")
@click.option("--min-count", type=click.IntRange(1), default=1, metavar="N", help="Only patterns seen this often.")
@click.option(
    "-n",
    "--top",
    type=click.IntRange(1),
    default=15,
    metavar="N",
    show_default=True,
    help="How many of each sign to list.",
)
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="OUT",
    help="Export every pattern that passes the filters to .csv, .jsonl or .parquet.",
)
@shared.json_option
def patterns(model_path: str | None, top: int, output: str | None, as_json: bool, **filters: Any) -> None:
    """List the strongest positive and negative patterns.

    \b
    Example:
      bcmr patterns --word breakfast
      bcmr patterns --shape "not * enough"
      bcmr patterns -o patterns.parquet
    """
    from bcmr.browse.catalogue import Filter, all_tables, strongest

    model = shared.open_counting_model(model_path)
    if output:
        from bcmr.corpus.writer import check_output, format_of, write_tables

        write_tables(all_tables(model, Filter(**filters)), check_output(output, []), format_of(output))
        say(f"Exported to {output}.")
        return
    entries = strongest(model, Filter(**filters), top)
    if not entries:
        say("No pattern passes these filters.")
    for entry in entries if as_json else []:
        show_json(entry._asdict())
    for label in [] if as_json else dict.fromkeys(entry.label for entry in entries):
        rows = [
            (entry.pattern, entry.positive, entry.negative, f"{entry.weight:+.2f}")
            for entry in entries
            if entry.label == label
        ]
        show(
            styled(label.capitalize(), label, bold=True),
            *table([("pattern", "in positive", "in negative", "weight"), *rows], "<>>>"),
        )


@click.command()
@click.argument("pattern")
@click.argument("corpus", nargs=-1, required=True, type=shared.PATH)
@shared.model_option
@click.option(
    "-n",
    "--top",
    type=click.IntRange(0),
    default=10,
    metavar="N",
    show_default=True,
    help="How many sentences to show.",
)
@shared.json_option
@shared.read_options
def examples(
    pattern: str, corpus: tuple[str, ...], model_path: str | None, top: int, as_json: bool, options: ReadOptions
) -> None:
    """Find real sentences that match a pattern, written as lookup and patterns print it.

    \b
    Example:
      bcmr examples "minutes * downtown" reviews.csv
    """
    from bcmr.browse.examples import find_examples
    from bcmr.corpus.source import open_sources

    model = shared.open_counting_model(model_path)
    with Reporter() as progress:
        found = find_examples(model, pattern, open_sources(corpus, options, progress), options, top, progress)
    if as_json:
        show_json(found)
        return
    for example in found["examples"]:
        show(
            styled(example["sentence"][:500]),
            styled(f"    rated {example['rating']}; {example['file']}, row {example['row']}", dim=True),
        )
    stored = (
        "The model counted {positive:,} and {negative:,}.".format(**found["model"])
        if found["model"]
        else "The model does not keep this pattern."
    )
    show(
        styled(
            f"{found['pattern']}: {found['positive']:,} in positive reviews, {found['negative']:,} in negative. "
            f"{stored}",
            bold=True,
        )
    )
