"""A label with its reasons."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bcmr.runtime.errors import BcmrError

PHRASE, SENTENCE, WORD_LIST, WINDOW, TERM, BASELINE = "phrase", "sentence", "word list", "window", "term", "baseline"
BUILT_IN, CORRECTION = "built in", "correction"
# Blue and orange stay apart for colour-blind readers.
_STYLES = {
    True: "background:#cfe3f7;text-decoration:underline",
    False: "background:#fcd9b6;text-decoration:underline wavy",
}
_DECIDING_SHARE = 0.25


class Evidence(NamedTuple):
    """`positive` and `negative` count occurrences in training reviews; methods that do not count leave them None."""

    pattern: str
    positive: int | None
    negative: int | None
    weight: float
    kind: str


def _in_a_line(item: Evidence) -> str:
    notes = [item.kind] if item.kind in (WORD_LIST, BUILT_IN, CORRECTION) else []
    if item.positive is not None and item.kind != WORD_LIST:
        notes.append(f"{item.positive} positive, {item.negative} negative")
    return f"{item.pattern} {item.weight:+.2f}" + (f" ({': '.join(notes)})" if notes else "")


def evidence_line(evidence: list[Evidence]) -> str:
    return "; ".join(map(_in_a_line, evidence))


class Span(NamedTuple):
    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Explanation:
    text: str
    label: str
    score: float
    evidence: list[Evidence]  # strongest first
    words: list[Span] = field(default_factory=list, repr=False)  # each word's part in the score
    probabilities: dict[str, float] | None = None
    explain_subject: Callable[[str], "Explanation"] | None = field(default=None, repr=False, compare=False)

    def about(self, subject: str) -> "Explanation":
        """What the text says of one word or phrase in it."""
        if self.explain_subject is None:
            raise BcmrError("Opinions about a subject need a counting model with its default vote.")
        return self.explain_subject(subject)

    def to_dict(self) -> dict[str, Any]:
        fields = {
            "text": self.text,
            "label": self.label,
            "score": self.score,
            "evidence": [
                {"pattern": pattern, "positive": positive, "negative": negative, "weight": weight, "kind": kind}
                for pattern, positive, negative, weight, kind in self.evidence
            ],
        }
        return fields if self.probabilities is None else {**fields, "probabilities": self.probabilities}

    def pieces(self) -> Iterator[tuple[str, float]]:
        """The text in order, each deciding word with its weight and all between them with 0."""
        least = _DECIDING_SHARE * max((abs(word.weight) for word in self.words), default=0)
        done = 0
        for start, end, weight in self.words:
            if weight and abs(weight) >= least:
                yield self.text[done:start], 0
                yield self.text[start:end], weight
                done = end
        yield self.text[done:], 0

    def _repr_html_(self) -> str:
        marked = "".join(_marked(piece, weight) if weight else html.escape(piece) for piece, weight in self.pieces())
        rows = [("pattern", "kind", "positive", "negative", "weight")] + [
            (
                item.pattern,
                item.kind,
                *("" if count is None else f"{count:,}" for count in (item.positive, item.negative)),
                f"{item.weight:+.2f}",
            )
            for item in self.evidence[:10]
        ]
        table = "".join("<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in row) + "</tr>" for row in rows)
        heading = f"<b>{html.escape(self.label)}</b> ({self.score:+.2f})"
        return f'<div class="tex2jax_ignore mathjax_ignore">{heading} {marked}<table>{table}</table></div>'


def _marked(piece: str, weight: float) -> str:
    return f'<mark style="color:#111;{_STYLES[weight > 0]}" title="{weight:+.2f}">{html.escape(piece)}</mark>'
