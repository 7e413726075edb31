"""Commands that make and inspect a model: train, info, verify."""

import time
from collections import Counter
from typing import Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say, show, show_json, table
from bcmr.corpus.options import ReadOptions

_CLASSES_SHOWN = 8


def _listed(counts: dict[str, int]) -> str:
    shown = counts if len(counts) <= _CLASSES_SHOWN else dict(Counter(counts).most_common(_CLASSES_SHOWN))
    rest = f", {sum(counts.values()) - sum(shown.values()):,} in {len(counts) - len(shown):,} others"
    return ", ".join(f"{count:,} {name}" for name, count in shown.items()) + rest * (len(shown) < len(counts))


def _corpus_rows(info: dict[str, Any]) -> list[tuple[str, str]]:
    unused = {name: info["reviews"][name] for name in ("neutral", "duplicate", "skipped")}
    return [
        ("rows read", f"{sum(info['reviews'].values()):,}: {_listed(info['classes'])}, {_listed(unused)}"),
        *([("labels", _listed(info["labels"]))] if "labels" in info else []),
        *(("skipped", f"{count:,} {reason}") for reason, count in info["skipped"].items()),
        ("text", f"{info['sentences']:,} sentences, {info['words']:,} words, vocabulary of {info['vocabulary']:,}"),
    ]


def _counting_rows(info: dict[str, Any]) -> list[tuple[str, str]]:
    families = f"{info['phrase_patterns']:,} phrases, {info['sentence_patterns']:,} families of sentence patterns"
    rows = [("patterns", f"{info['patterns']:,}: {families}")] if info["classes"] else []
    if built_in := info.get("built_in"):
        rows.append(("built in", f"{built_in['phrases']:,} phrases, from {built_in['reviews']:,} public reviews"))
    else:
        rows.append(("built in", "only a word list" if info["uses_word_list"] else "nothing: the counts stand alone"))
    if info.get("corrections"):
        rows.append(("taught", f"{info['corrections']:,} correction(s)"))
    if info["calibrated"] or not built_in:
        rows.append(
            ("neutral", "{:+.2f} to {:+.2f}".format(*info["neutral_band"]) + " (calibrated)" * info["calibrated"])
        )
    if info["dropped_words"]:
        rows.append(("dropped", f"{info['dropped_words']:,} words that did not fit the vocabulary"))
    if thinned := info["thinned_groups"]:
        support = max(group["min_support"] for group in thinned)
        groups = f"{len(thinned):,} group(s) of near-copies"
        rows.append(("thinned", f"{groups} kept only patterns seen up to {support:,} times or more"))
    return rows


def _info_lines(info: dict[str, Any], folder: str, language: str) -> list[str]:
    rows = [
        ("model", folder + " (the demo)" * info["demo"]),
        ("method", f"{info['method']}, format {info['format_version']}"),
        *([("language", language)] if "language" in info else []),
        *(_corpus_rows(info) if info["classes"] else []),
    ]
    if "neutral_band" in info:
        rows += _counting_rows(info)
    else:
        rows.append(("validation", f"{info['validation_error']:.2%} error on {info['validation_reviews']:,} reviews"))
        rows.append(("settings", ", ".join(f"{name} {value}" for name, value in info["settings"].items())))
        if "shares" in info:
            rows.append(("mixture", ", ".join(f"{share:.0%} {name}" for name, share in info["shares"].items())))
    lines = table([*rows, ("digest", info["digest"])], "<<", "")
    if weights := info.get("position_weights"):
        lines += ["", "Weight by position in the review (1 is the average):"]
        bars = [
            (f"{tenth / len(weights):.0%}", f"{weight:.2f}", "#" * round(30 * weight / max(weights)))
            for tenth, weight in enumerate(weights)
        ]
        lines += table(bars, ">><")
    return lines


@click.command()
@click.argument("corpus", nargs=-1, required=True, type=shared.PATH)
@click.option(
    "-o",
    "--output",
    type=shared.PATH,
    metavar="MODEL",
    help="The model's folder or URL. Default: $BCMR_MODEL, else ./model.",
)
@click.option(
    "--method",
    type=click.Choice(["count", "sse", "sse-w", "ltc", "perceptron", "svm"]),
    default="count",
    help="count labels sentences; the others are for whole reviews.",
)
@click.option(
    "--classes", type=click.Choice([2, 4, 5]), help="Document models: predict 2 classes, or 4 or 5 star ratings."
)
@click.option(
    "--ngrams", type=click.IntRange(1, 5), metavar="N", help="Document models: the window, or the longest n-gram."
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    metavar="N",
    help="Document models: the same seed gives the same model.",
)
@click.option("--paper-settings", is_flag=True, help="Document models: plain SGD and the sizes in the paper.")
@click.option("--learning-rate", type=float, metavar="RATE", help="Document models: lower it if training diverges.")
@click.option("--from-scratch", is_flag=True, help="Use your counts alone, without the built-in model.")
@click.option("--demo", is_flag=True, hidden=True)
@shared.resource_options
@shared.json_option
@shared.read_options
def train(corpus: tuple[str, ...], output: str | None, as_json: bool, options: ReadOptions, **settings: Any) -> None:
    """Learn from rated reviews in files, folders or globs.

    \b
    Example:
      bcmr train reviews.csv -o model
      bcmr train 'exports/*.jsonl.gz' --rating-column score --positive 7-10 --negative 1-4
    """
    started = time.perf_counter()
    from bcmr.count.prepare import Resources
    from bcmr.documents.choices import Choices
    from bcmr.loading.built_in import model_folder
    from bcmr.training import train as training

    resources = Resources(*(settings.pop(name) for name in ("workers", "memory", "scheduler", "shards", "processes")))
    method, demo, from_scratch = (settings.pop(name) for name in ("method", "demo", "from_scratch"))
    recipe = training.Recipe(method, Choices(**settings), demo, from_scratch)
    with Reporter() as progress:
        model = training.train(list(corpus), model_folder(output), recipe, options, resources, progress)
    say(f"Trained in {time.perf_counter() - started:.1f} s.")
    _show_info(model, as_json)


def _show_info(model: Any, as_json: bool) -> None:
    if as_json:
        show_json(model.info())
    else:
        show(*_info_lines(model.info(), model.generation.folder, model.language.name))


@click.command()
@shared.model_option
@shared.json_option
def info(model_path: str | None, as_json: bool) -> None:
    """Show what a model was trained on and what it holds.

    \b
    Example:
      bcmr info -m model --json
    """
    _show_info(shared.open_model(model_path), as_json)


@click.command()
@shared.model_option
def verify(model_path: str | None) -> None:
    """Check every byte of a model against its checksums.

    \b
    Example:
      bcmr verify -m model
    """
    generation = shared.open_model(model_path).generation
    size = generation.verify()
    show(*table([(f"{generation.folder} is whole: {len(generation.parts)} parts, {size:,} bytes.",)], "<", ""))
