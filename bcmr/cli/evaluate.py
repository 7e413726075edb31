"""`bcmr evaluate`, and how its result is printed."""

import textwrap
from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, show, show_json, styled, table
from bcmr.corpus.options import ReadOptions
from bcmr.runtime.errors import BcmrError

_MEASURES = {"accuracy": "accuracy", "macro_f1": "macro-F1", "micro_f1": "micro-F1", "balanced_error": "balanced error"}
_WIDTH = 110
_ROWS_SHOWN = 10
_NAME_WIDTH = 45


def with_interval(result: dict[str, Any], measure: str) -> str:
    return "{:.1%} ({:.1%} to {:.1%})".format(result[measure], *result["intervals"][measure])


def _short(name: str) -> str:
    return name[: _NAME_WIDTH - 3] + "..." if len(name) > _NAME_WIDTH else name or "no label"


def _class_lines(result: dict[str, Any]) -> list[str]:
    """The whole confusion matrix if it fits a screen; else the worst classes and the commonest confusions."""
    classes, confusion = result["classes"], result["confusion"]
    header = ("truth", "rows", "precision", "recall", "F1")
    rows = {
        name: (_short(name), scores["rows"], *(f"{scores[measure]:.1%}" for measure in ("precision", "recall", "f1")))
        for name, scores in classes.items()
    }
    answers = [f"as {_short(name)}" for name in next(iter(confusion.values()))]
    matrix = [(*header, *answers), *((*row, *confusion[name].values()) for name, row in rows.items())]
    whole = table(matrix, "<>>>>" + ">" * len(answers))
    if max(map(len, whole)) <= _WIDTH and "micro_f1" not in result:
        return whole
    worst = sorted(classes, key=lambda name: (classes[name]["f1"], -classes[name]["rows"]))[:_ROWS_SHOWN]
    title = f"The worst {len(worst)} of {len(classes)} classes (--json has all)"
    lines = [
        styled(title if len(worst) < len(classes) else "The classes, worst first", bold=True),
        *table([header, *map(rows.__getitem__, worst)], "<>>>>"),
    ]
    wrong = [
        (_short(truth), _short(answer), count)
        for truth, counts in confusion.items()
        for answer, count in counts.items()
        if count and answer != truth
    ]
    if commonest := sorted(wrong, key=lambda cell: -cell[-1])[:_ROWS_SHOWN]:
        lines += [
            "",
            styled("Commonest confusions", bold=True),
            *table([("truth", "called", "rows"), *commonest], "<<>"),
        ]
    return lines


def _mistake_lines(mistake: dict[str, Any]) -> list[str]:
    text = mistake["text"] if len(mistake["text"]) <= 200 else mistake["text"][:200] + "..."
    evidence = ", ".join(f"{item['pattern']} {item['weight']:+.1f}" for item in mistake["evidence"])
    truth, label = (mistake[side] or "no label" for side in ("truth", "label"))
    verdict = f"{truth}, called {label} ({mistake['score']:+.2f}): {evidence}"
    return [
        *("  " + styled(line) for line in textwrap.wrap(text, _WIDTH - 2)),
        *("    " + styled(line, dim=True) for line in (*textwrap.wrap(verdict, _WIDTH - 4), mistake["place"])),
    ]


def _evaluation_lines(result: dict[str, Any]) -> list[str]:
    majority = result["majority_baseline"]
    always = _short(majority["label"])
    headline = [(title, with_interval(result, measure)) for measure, title in _MEASURES.items() if measure in result]
    if "micro_f1" in result:
        headline[0] = ("accuracy", with_interval(result, "accuracy") + " of rows have every label right")
    headline += [
        ("coverage", f"{result['coverage']:.1%} of rows have a score other than 0"),
        (
            "baseline",
            f"always {always}: accuracy {majority['accuracy']:.1%}, macro-F1 {majority['macro_f1']:.1%}",
        ),
    ]
    if hard := result.get("hard"):
        scores = (
            f": accuracy {with_interval(hard, 'accuracy')}, macro-F1 {hard['macro_f1']:.1%}" if hard["rows"] else ""
        )
        headline.append(("hard subset", f"{hard['rows']:,} rows with no lexicon word{scores}"))
    if unreadable := result["left_out"]["unknown_script"]:
        headline.append(
            ("left out", f"{unreadable:,} row{'s' * (unreadable > 1)} in a script that the model does not read")
        )
    lines = [
        styled(f"{result['rows']:,} rows, with 95% bootstrap intervals", bold=True),
        *table(headline, "<<"),
        "",
        *_class_lines(result),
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
    return lines + [line for mistake in result["mistakes"] for line in _mistake_lines(mistake)]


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
