"""Writes sentences as lines in which the deciding phrases are marked. Python and the page's script both read them.

A line is its label's code and then its text. A mark is OPEN, the number of its reason, TEXT, the words, CLOSE.
"""

from typing import NamedTuple

import numpy as np

from bcmr.model.counting import NEUTRAL_CODE, CountingModel
from bcmr.model.evidence import evidence_of, strongest
from bcmr.patterns.phrases import SHAPE_WIDTHS, WORD
from bcmr.report.drawing import plain_pattern
from bcmr.runtime.arrays import Array, Bytes, Ints
from bcmr.runtime.hashing import Numbering, chain, first_positions, mix
from bcmr.runtime.jit import helper, kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens, sentence_spans
from bcmr.text.words import CLAUSE_START, NEGATED, NEGATOR, STOPWORD

OPEN, TEXT, CLOSE = 1, 2, 3
_NEW_LINE, _SPACE, _ZERO = b"\n 0"
_PHRASES = 3
_DECIDING_SHARE = 0.35
_MARK_BYTES = 12


class Reason(NamedTuple):
    is_praise: bool
    words: str


class _Marks(NamedTuple):
    """By mark, strongest first within a sentence."""

    starts: Ints  # in words
    ends: Ints
    reasons: Ints
    signs: Ints


class _Spans(NamedTuple):
    starts: Ints  # by sentence, in bytes
    ends: Ints
    codes: Ints


@helper
def negator_of(marks: Bytes, word: int) -> int:
    """The nearest one in its clause, or else the word itself. In some languages it comes later."""
    if not marks[word] & NEGATED:
        return word
    other = word
    while not marks[other] & CLAUSE_START:
        other -= 1
        if marks[other] & NEGATOR:
            return other
    other = word + 1
    while other < len(marks) and not marks[other] & CLAUSE_START:
        if marks[other] & NEGATOR:
            return other
        other += 1
    return word


@kernel
def _paint(marks: Bytes, found: _Marks, painted: Ints) -> None:
    """Gives each word its mark, or leaves it -1. A phrase that overlaps a stronger one of its sign joins it."""
    for number in range(len(found.starts)):
        negator = negator_of(marks, found.starts[number])
        start, end, mark = min(found.starts[number], negator), max(found.ends[number], negator + 1), number
        says_something = False
        for word in range(start, end):
            says_something |= (marks[word] & STOPWORD) == 0
            if painted[word] >= 0:
                mark = painted[word]
        if not says_something or found.signs[mark] != found.signs[number]:
            continue
        for word in range(start, end):
            if painted[word] < 0:
                painted[word] = mark


@helper
def _copy(data: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    for position in range(start, end):
        out[size + position - start] = max(data[position], _SPACE)
    return size + end - start


@helper
def _open_mark(reason: int, out: Bytes, size: int) -> int:
    out[size], power = OPEN, 1
    while 10 * power <= reason:
        power *= 10
    while power:
        size += 1
        out[size] = _ZERO + reason // power % 10
        power //= 10
    out[size + 1] = TEXT
    return size + 2


@kernel
def _write(data: Bytes, tokens: Tokens, spans: _Spans, painted: Ints, reasons: Ints, out: Texts) -> None:
    size = 0
    for sentence in range(len(spans.codes)):
        out.data[size] = _ZERO + spans.codes[sentence]
        size, done = size + 1, spans.starts[sentence]
        word, stop = tokens.sentence_offsets[sentence], tokens.sentence_offsets[sentence + 1]
        while word < stop:
            first, word = word, word + 1
            if painted[first] < 0:
                continue
            while word < stop and painted[word] == painted[first]:
                word += 1
            size = _copy(data, done, tokens.starts[first], out.data, size)
            size = _open_mark(reasons[painted[first]], out.data, size)
            done = tokens.ends[word - 1]
            size = _copy(data, tokens.starts[first], done, out.data, size)
            out.data[size] = CLOSE
            size += 1
        size = _copy(data, done, max(done, spans.ends[sentence]), out.data, size)
        out.data[size] = _NEW_LINE
        size += 1
        out.offsets[sentence + 1] = size


def deciding_rows(contributions: Array, sentences: int, wanted: Ints) -> Array:
    """Each sentence's strongest few, and then those of single words that lean as `wanted` says, by word."""
    rows, offsets = strongest(contributions, sentences, _PHRASES)
    strengths = np.abs(rows["weight"])
    rows = rows[strengths >= _DECIDING_SHARE * strengths[offsets[rows["text"]]]]
    others = contributions[np.flatnonzero(wanted.take(contributions["word"]))]
    return np.concatenate([rows, others[(others["shape"] == WORD) & (others["weight"] * wanted[others["word"]] > 0)]])


class Marker:
    """Numbers the reasons across all the runs that it marks."""

    def __init__(self, model: CountingModel) -> None:
        self._model, self._numbering = model, Numbering()
        self.reasons: list[Reason] = []

    def _number_reasons(self, tokens: Tokens, rows: Array) -> Ints:
        known = self._numbering.count
        numbers = self._numbering.add(mix(chain(rows["key"], 2 * rows["origin"] + (rows["weight"] > 0))))
        new = rows[first_positions(numbers, self._numbering.count, known)]
        [evidence] = evidence_of(self._model.scorer, tokens, new, np.array([0, len(new)]))
        for item in evidence:
            # Bare counts read backwards where most reviews are good, so they are left to `bcmr lookup`.
            said = self._model.reason(item).partition(" (")[0]
            self.reasons.append(Reason(item.weight > 0, f"“{plain_pattern(item.pattern)[:100]}”: {said}"))
        return numbers.astype(np.int64)

    def lines(self, texts: Texts, tokens: Tokens, rows: Array, codes: Ints) -> Texts:
        """A line for each sentence of one run, with the given contributions marked. A neutral one has no marks."""
        rows = rows[codes[rows["text"]] != NEUTRAL_CODE]
        starts, reasons = rows["word"].copy(), self._number_reasons(tokens, rows)
        marks = _Marks(
            starts, starts + np.take(SHAPE_WIDTHS, rows["shape"]), reasons, np.sign(rows["weight"]).astype(np.int64)
        )
        painted = np.full(len(tokens.hashes), -1)
        _paint(tokens.marks, marks, painted)
        spans = _Spans(*sentence_spans(texts, 0, tokens), codes)
        size = (spans.ends - spans.starts + 2).sum() + _MARK_BYTES * np.count_nonzero(painted >= 0)
        out = Texts(np.empty(size, np.uint8), np.zeros(len(codes) + 1, np.int64))
        _write(texts.data, tokens, spans, painted, reasons, out)
        return Texts(out.data[: out.offsets[-1]], out.offsets)
