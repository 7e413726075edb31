"""`bcmr compare`."""

from typing import TYPE_CHECKING, Any

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, show, show_json, styled, table
from bcmr.corpus.options import ReadOptions

if TYPE_CHECKING:
    from bcmr.model.base import Model

_PREVIOUS = "@previous"
_TEXT_SHOWN = 200


def _open(name: str) -> "Model":
    from bcmr.index.store import previous_generation
    from bcmr.loading.models import load
    from bcmr.runtime.storage import absolute

    if not name:  # as from a script's unset variable; the default model would pass the gate against itself
        raise click.UsageError("A model's name is empty.")
    if not name.endswith(_PREVIOUS):
        return shared.open_model(name)
    folder = absolute(name.removesuffix(_PREVIOUS))
    return load(folder, previous_generation(folder))


def _gain_lines(labelled: dict[str, Any]) -> list[str]:
    from bcmr.evaluation.compare import MEASURES

    rows = [("", "old", "new", "gain in points", "paired 95% interval")]
    for measure, title in MEASURES.items():
        scores = labelled[measure]
        interval = " to ".join(f"{100 * end:+.1f}" for end in scores["interval"])
        rows.append((title, f"{scores['old']:.1%}", f"{scores['new']:.1%}", f"{100 * scores['gain']:+.1f}", interval))
    heading = "Of {rows:,} labelled rows, the new model mends {mended:,} and breaks {broken:,}".format(**labelled)
    return ["", styled(heading, bold=True), *table(rows, "<>>>>")]


def _change_lines(change: dict[str, Any]) -> list[str]:
    text = change["text"][:_TEXT_SHOWN] + "..." * (len(change["text"]) > _TEXT_SHOWN)
    was, now = ("{label} ({score:+.2f})".format(**change[side]) for side in ("old", "new"))
    verdict = f"was {was}, now {now}" + (f"; the file says {change['truth']}" if change["truth"] else "")
    moved = [(item["pattern"], f"{item['old']:+.2f}", "to", f"{item['new']:+.2f}") for item in change["patterns"]]
    reasons = table(moved, "<><>", " " * 6) if moved else ["      No weight changed, only what counts as neutral."]
    return ["  " + styled(text), "    " + styled(verdict, dim=True), *reasons]


def _comparison_lines(result: dict[str, Any]) -> list[str]:
    changed, rows = result["changed"], result["rows"]
    lines = [styled(f"{changed:,} of {rows:,} labels changed ({changed / rows:.1%})", bold=True)]
    if changed:
        lines += table([(f"{move['old']} to {move['new']}", move["rows"]) for move in result["transitions"]], "<>")
    if result["labelled"]:
        lines += _gain_lines(result["labelled"])
    if result["changes"]:
        lines += ["", styled("The changes whose scores moved most, with the patterns that moved them", bold=True)]
    return lines + [line for change in result["changes"] for line in _change_lines(change)]


@click.command()
@click.argument("old", type=shared.PATH)
@click.argument("new", type=shared.PATH)
@click.argument("file", type=shared.PATH)
@click.option(
    "--max-loss",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="FRACTION",
    help="Fail if accuracy or macro-F1 falls by more than this; 0.01 is one point.",
)
@click.option(
    "--changes", type=click.IntRange(0), default=10, metavar="N", help="How many changed texts to show. Default: 10."
)
@shared.json_option
@shared.read_options
def compare(
    old: str, new: str, file: str, max_loss: float | None, changes: int, as_json: bool, options: ReadOptions
) -> None:
    """Show which labels a new model changes, and whether it is better.

    OLD and NEW are models; FOLDER@previous is a folder's previous generation. FILE needs labels or ratings only to
    measure the gain.

    \b
    Example:
      bcmr compare live.bcmr model labelled.csv --max-loss 0.01
      bcmr compare model@previous model sentences.csv
    """
    from bcmr.corpus.source import open_sources
    from bcmr.evaluation import compare

    old_model, new_model = _open(old), _open(new)
    with Reporter() as progress:
        sources = open_sources([file], options, progress, "optional" if max_loss is None else "required")
        result = compare.compare(old_model, new_model, sources, options, progress, changes)
    show_json(result) if as_json else show(*_comparison_lines(result))
    if max_loss is not None:
        compare.check_loss(result, max_loss)
