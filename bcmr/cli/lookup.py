"""`bcmr lookup`."""

import json
import sys
from collections.abc import Iterator
from io import BufferedIOBase
from typing import TYPE_CHECKING, Any, cast

import click

from bcmr.cli import options as shared
from bcmr.cli.terminal import Reporter, say, side_of, styled
from bcmr.runtime.errors import BcmrError

if TYPE_CHECKING:
    from bcmr.model.base import Model
    from bcmr.model.explanation import Explanation

_EVIDENCE_SHOWN = 5
_BATCH_TEXTS = 200  # so that their evidence stays in the cache
_NOTATION = {
    "*": "* is any word",
    "~": "~ marks a negated word",
    "[": "[ ] is a whole sentence",
    "_": "_ is any stopword",
}


def _number(value: float) -> str:
    return f"{value:+,}" if isinstance(value, int) else f"{value:+.2f}"


def explanation_lines(explained: "Explanation", model: "Model") -> list[str]:
    text = "".join(
        styled(piece, side_of(weight), bold=True, underline=weight < 0) if weight else styled(piece)
        for piece, weight in explained.pieces()
    )
    labels, chances = getattr(explained, "labels", [explained.label]), explained.probabilities or {}
    likely = " and ".join(f"{min(chances[label], 0.99):.0%}" for label in labels if label in chances)
    sureness = _number(explained.score) + f", {likely} likely" * bool(likely)
    lines = [f"{styled(explained.label or 'no label', explained.label, bold=True)} ({sureness})  {text}"]
    shown, rest = explained.evidence[:_EVIDENCE_SHOWN], explained.evidence[_EVIDENCE_SHOWN:]
    width = min(max((len(item.pattern) for item in shown), default=0), 40)
    for item in shown:
        weight = styled(f"{_number(item.weight):>7}", side_of(item.weight))
        lines.append(
            f"  {weight}  {styled(item.pattern.ljust(width))}  {styled(model.reason(item), dim=True)}".rstrip()
        )
    if rest:
        lines.append(styled(f"  {_number(sum(item.weight for item in rest)):>7}  from {len(rest):,} more", dim=True))
    if not explained.label and any(map(str.isalpha, explained.text)):
        return [
            *lines,
            styled(f"  This model reads {model.language.name}, and the text is in another script.", dim=True),
        ]
    if not shown:
        return [*lines, styled("  No known pattern matches this text.", dim=True)]
    notes = [note for sign, note in _NOTATION.items() if any(sign in item.pattern for item in shown)]
    return [*lines, *([styled(f"  ({'; '.join(notes)})", dim=True)] if notes else [])]


def _quick_json(value: dict[str, Any]) -> str:
    """Only ASCII, which no terminal acts on."""
    import msgspec

    encoded = msgspec.json.encode(value)
    return encoded.decode() if encoded.isascii() else json.dumps(value)


def _arriving_texts() -> Iterator[list[str]]:
    from bcmr.text.lines import MAX_LINE_BYTES, arriving_lines, decode

    if sys.stdin.isatty():
        say("Type a sentence and press Enter. Ctrl-D ends.")
    for lines in arriving_lines(cast(BufferedIOBase, sys.stdin.buffer)):
        if None in lines:
            raise BcmrError(f"A line is longer than the limit of {MAX_LINE_BYTES >> 20} MB. Split it.")
        try:
            yield [decode(line or b"").removesuffix("\r") for line in lines]
        except UnicodeError as error:
            raise BcmrError(f"Standard input is not UTF-8 text ({error}). Convert it first.") from error


@click.command()
@click.argument("texts", nargs=-1, metavar="[TEXT]...")
@shared.model_option
@shared.vote_option
@shared.json_option
def lookup(texts: tuple[str, ...], model_path: str | None, vote: str, as_json: bool) -> None:
    """Label sentences and show why. With no TEXT, answer each line of standard input.

    \b
    Example:
      bcmr lookup "The room was not clean."
      bcmr lookup --json < sentences.txt
    """
    model = shared.open_model(model_path).with_vote(vote)
    to_json = json.dumps if texts else _quick_json
    with Reporter(draws=False):
        for arrived in [list(texts)] if texts else _arriving_texts():
            for start in range(0, len(arrived), _BATCH_TEXTS):
                for explained in model.explain_all(arrived[start : start + _BATCH_TEXTS]):
                    print(to_json(explained.to_dict()) if as_json else "\n".join(explanation_lines(explained, model)))
            sys.stdout.flush()
