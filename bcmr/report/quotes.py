"""The sentences that the page shows, with their deciding phrases marked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.model.counting import NEUTRAL_CODE, CountingModel
from bcmr.model.evidence import evidence_of, strongest
from bcmr.patterns.phrases import SHAPE_WIDTHS
from bcmr.report.gather import match_held_out
from bcmr.report.subjects import Grammar, Subjects
from bcmr.runtime.arrays import Ints, owners_of
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import sentence_spans, tokenise

LONGEST_BYTES = 500
_LONGEST_REVIEW = 200_000
_PHRASES = 3
_DECIDING_SHARE = 0.3
_QUOTE_WORDS = (4, 30)


class Piece(NamedTuple):
    text: str
    weight: float = 0
    phrases: str = ""  # "position in the page's list of patterns:weight", for each


class Quote(NamedTuple):
    review: int
    label: str
    pieces: list[Piece]


class Sentences:
    """All the sentences of some reviews."""

    def __init__(self, model: CountingModel, grammar: Grammar, reviews: Sequence[str]) -> None:
        self._labels, self._texts = model.labels, from_strings([review[:_LONGEST_REVIEW] for review in reviews])
        self._tokens = tokens = tokenise(self._texts, model.language)
        self._hashes = grammar.joined_hashes(tokens)
        matches, _, _ = match_held_out(model, tokens)
        scored, _, contributions = model.scorer.tally(matches, np.arange(len(tokens.sentence_offsets)))
        self.scores, self.codes, self.reviews = scored.scores, model.codes(scored), owners_of(tokens.text_offsets)
        self._starts, self._ends = sentence_spans(self._texts, 0, tokens)
        self._rows, self._offsets = strongest(contributions, len(self.scores), _PHRASES)
        self._evidence = evidence_of(model.generation, tokens, self._rows, self._offsets)
        self._numbers: dict[tuple[str, int | None, int | None], int] = {}

    def patterns(self) -> list[tuple[str, int | None, int | None]]:
        """Those in the quotes made so far, by number, with their counts."""
        return list(self._numbers)

    def quote(self, sentence: int) -> Quote:
        done, end = int(self._starts[sentence]), int(self._ends[sentence])
        stop = min(end, done + LONGEST_BYTES)
        rows, evidence = self._rows[self._offsets[sentence] : self._offsets[sentence + 1]], self._evidence[sentence]
        pieces: list[Piece] = []
        for word, shape, item in sorted(zip(rows["word"].tolist(), rows["shape"].tolist(), evidence, strict=True)):
            if abs(weight := item.weight) < _DECIDING_SHARE * abs(evidence[0].weight):
                continue
            start, finish = int(self._tokens.starts[word]), int(self._tokens.ends[word + SHAPE_WIDTHS[shape] - 1])
            if finish > stop:
                continue
            number = self._numbers.setdefault((item.pattern[:100], item.positive, item.negative), len(self._numbers))
            entry = f"{number}:{weight:.2f}"
            if start < done:  # overlapping phrases share one mark
                last = pieces.pop()
                pieces.append(
                    Piece(last.text + self._texts.span(done, finish), last.weight + weight, f"{last.phrases} {entry}")
                )
            else:
                pieces += [Piece(self._texts.span(done, start)), Piece(self._texts.span(start, finish), weight, entry)]
            done = max(done, finish)
        rest = self._texts.span(done, stop) if stop == end else self._texts.span(done, stop).rstrip("\ufffd") + "…"
        return Quote(int(self.reviews[sentence]), self._labels[self.codes[sentence]], [*pieces, Piece(rest)])

    def strongest(self, among: Ints, sign: int, most: int) -> list[Quote]:
        """Those of a comfortable length come first, and no wording comes twice."""
        among = among[self.codes[among] == NEUTRAL_CODE + sign]
        words = np.diff(self._tokens.sentence_offsets)[among]
        is_awkward = (words < _QUOTE_WORDS[0]) | (words > _QUOTE_WORDS[1])
        chosen: dict[str, int] = {}
        for sentence in among[np.lexsort((-sign * self.scores[among], is_awkward))].tolist():
            if len(chosen) == most:
                break
            chosen.setdefault(self._texts.span(self._starts[sentence], self._ends[sentence]).casefold(), sentence)
        return list(map(self.quote, chosen.values()))

    def about(self, subjects: Subjects, subject: int) -> Ints:
        keys = [key for key, number in subjects.by_hash.items() if number == subject]
        return np.unique(
            np.searchsorted(self._tokens.sentence_offsets, np.flatnonzero(np.isin(self._hashes, keys)), "right") - 1
        )
