"""Commands that measure a model: evaluate, calibrate, curve."""

from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say, show, show_json, styled, table
from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError

_MEASURES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "balanced_error": "balanced error"}


def _with_interval(result: dict[str, Any], measure: str) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(result[measure], *result["intervals"][measure])


def _evaluation_lines(result: dict[str, Any]) -> list[str]:
    majority = result["majority_baseline"]
    headline = [(title, _with_interval(result, measure)) for measure, title in _MEASURES.items() if measure in result]
    headline += [
        ("coverage", f"{result['coverage']:.1%} of rows have a score other than 0"),
        (
            "baseline",
            f"always {majority['label']}: accuracy {majority['accuracy']:.1%}, macro-F1 {majority['macro_f1']:.1%}",
        ),
    ]
    if hard := result.get("hard"):
        scores = (
            f": accuracy {_with_interval(hard, 'accuracy')}, macro-F1 {hard['macro_f1']:.1%}" if hard["rows"] else ""
        )
        headline.append(("hard subset", f"{hard['rows']:,} rows with no lexicon word{scores}"))
    answers = list(next(iter(result["confusion"].values())))
    by_class = [
        (
            name,
            scores["rows"],
            *(f"{scores[measure]:.1%}" for measure in ("precision", "recall", "f1")),
            *result["confusion"][name].values(),
        )
        for name, scores in result["classes"].items()
    ]
    lines = [
        styled(f"{result['rows']:,} rows, with 95% bootstrap intervals", bold=True),
        *table(headline, "<<"),
        "",
        *table(
            [("truth", "rows", "precision", "recall", "F1", *(f"as {name}" for name in answers)), *by_class],
            "<>>>>" + ">" * len(answers),
        ),
        "",
        *table(
            [
                ("words", "rows", "accuracy"),
                *((band["words"], band["rows"], f"{band['accuracy']:.1%}") for band in result["by_length"]),
            ],
            "<>>",
        ),
    ]
    if result["mistakes"]:
        lines += ["", styled("Worst mistakes", bold=True)]
    for mistake in result["mistakes"]:
        text = mistake["text"] if len(mistake["text"]) <= 200 else mistake["text"][:200] + "..."
        evidence = ", ".join(f"{item['pattern']} {item['weight']:+.1f}" for item in mistake["evidence"])
        verdict = f"{mistake['truth']}, called {mistake['label']} ({mistake['score']:+.2f}): {evidence}"
        lines += ["  " + styled(text), "    " + styled(verdict, dim=True), "    " + styled(mistake["place"], dim=True)]
    return lines


@click.command()
@click.argument("file", type=shared.PATH)
@shared.model_option
@shared.vote_option
@click.option(
    "--lexicon",
    multiple=True,
    type=shared.PATH,
    metavar="FILE",
    help="Also score the hard rows: those with no word from this list. May repeat.",
)
@click.option(
    "--mistakes", type=click.IntRange(0), default=5, metavar="N", help="How many of the worst mistakes to show."
)
@click.option(
    "--min-accuracy", type=click.FloatRange(0, 1), metavar="FRACTION", help="Fail if the accuracy is lower than this."
)
@shared.json_option
@shared.read_options
def evaluate(
    file: str,
    model_path: str | None,
    vote: str,
    lexicon: tuple[str, ...],
    mistakes: int,
    min_accuracy: float | None,
    as_json: bool,
    options: ReadOptions,
) -> None:
    """Score a model on labelled sentences or rated reviews.

    \b
    Example:
      bcmr evaluate labelled.jsonl --min-accuracy 0.9
    """
    from bcmr.corpus.source import open_sources
    from bcmr.evaluation import evaluate

    model = shared.open_model(model_path).with_vote(vote)
    with Reporter() as progress:
        result = evaluate.evaluate(model, open_sources([file], options, progress), options, progress, lexicon, mistakes)
    show_json(result) if as_json else show(*_evaluation_lines(result))
    if min_accuracy is not None and result["accuracy"] < min_accuracy:
        raise BcmrError(f"The accuracy, {result['accuracy']:.4f}, is below --min-accuracy {min_accuracy}.")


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
                *(_with_interval(point[vote], name) for name in ("coverage", "accuracy")),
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


COMMANDS = (evaluate, calibrate, curve)
