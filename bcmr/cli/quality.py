"""Commands that tune a model or its corpus: calibrate, curve."""

from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.evaluate import with_interval
from bcmr.cli.terminal import Reporter, say, show, show_json, styled, table
from bcmr.corpus.options import ReadOptions


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@shared.json_option
@shared.read_options
def calibrate(file: str, model_path: str | None, as_json: bool, options: ReadOptions) -> None:
    """Fit the neutral band to a few hundred sentences labelled positive, negative and neutral.

    \b
    Example:
      bcmr calibrate labelled-sentences.csv
    """
    from bcmr.corpus.source import open_sources
    from bcmr.evaluation import calibrate

    model = shared.open_counting_model(model_path)
    with Reporter() as progress:
        result = calibrate.calibrate(model, open_sources([file], options, progress), options, progress)
    if as_json:
        show_json(result)
        return
    rows = [
        ("from the corpus", "{:+.2f} to {:+.2f}".format(*result["default_band"]), f"{result['default_macro_f1']:.1%}"),
        ("fitted", "{:+.2f} to {:+.2f}".format(*result["band"]), f"{result['cross_validated_macro_f1']:.1%}"),
    ]
    show(
        *table([("", "neutral band", "macro-F1"), *rows], "<>>", ""),
        f"The cross-validated gain on {result['rows']:,} sentences is {100 * result['gain']:+.1f} points.",
        "Stored in the model's calibration.json; delete that file to undo."
        if result["stored"]
        else "That is no gain, so the model is unchanged.",
    )


def _curve_lines(curve: dict[str, Any]) -> list[str]:
    lines = []
    for vote, title, seen, indexed, form in (
        ("default", "Default vote, phrases", "phrases_seen", "phrases_indexed", "{:,}"),
        (
            "paper",
            "Paper's vote, sentence patterns (too many to count: 'seen' is an estimate)",
            "sentence_patterns_seen_estimate",
            "sentence_patterns_indexed",
            "{:.1e}",
        ),
    ):
        rows = [
            (
                point["sentences"],
                form.format(point[seen]),
                form.format(point[indexed]),
                *(with_interval(point[vote], name) for name in ("coverage", "accuracy")),
            )
            for point in curve["points"]
        ]
        lines += [
            styled(title, bold=True),
            *table([("sentences", "seen", "indexed", "coverage", "accuracy"), *rows], ">>>>>"),
            "",
        ]
    return [
        *lines,
        f"Tested on {curve['test_rows']:,} {'held-out reviews' if curve['held_out'] else 'rows'}; ranges are 95% "
        "intervals.",
        *curve["verdicts"],
    ]


@click.command()
@click.argument("corpus", nargs=-1, required=True, type=shared.PATH)
@click.option("--test", type=shared.PATH, metavar="FILE", help="Labelled rows to test on. Default: hold reviews out.")
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    default="curve.png",
    metavar="PLOT",
    show_default=True,
    help="The plot: .png, .svg or .pdf.",
)
@shared.resource_options
@shared.json_option
@shared.read_options
def curve(
    corpus: tuple[str, ...], test: str | None, output: str, as_json: bool, options: ReadOptions, **resources: Any
) -> None:
    """Do I need more data? Train on doubling samples and test each.

    \b
    Example:
      bcmr curve reviews.jsonl.zst --test labelled.jsonl -o curve.png
    """
    from bcmr.corpus.writer import check_output
    from bcmr.count.prepare import Resources
    from bcmr.evaluation.curve import learning_curve
    from bcmr.evaluation.plot import plot_format, save_plot

    plot_format(output)
    path = check_output(output, corpus)
    with Reporter() as progress:
        result = learning_curve(corpus, test, options, Resources(**resources), progress)
    show_json(result) if as_json else show(*_curve_lines(result))
    save_plot(result, path)
    say(f"Saved the plot as {path}.")
