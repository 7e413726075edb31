"""Reads the table of contributions as evidence: repeats summed, strongest first, spelled from the text's own words.

Notation: `*` is any one word and `~word` is a negated word. A sentence pattern stands in square
brackets, where `_` is any stopword. The tokeniser drops all of these signs, so no word holds one.
"""

import functools
import itertools
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.index.counts import count_at
from bcmr.index.search import Words
from bcmr.model.explanation import BUILT_IN, CORRECTION, PHRASE, SENTENCE, WORD_LIST, Evidence, Span
from bcmr.model.scorer import CountColumns, Scorer
from bcmr.model.vote import FROM_BUILT_IN, FROM_CORRECTIONS, FROM_SENTENCE
from bcmr.patterns.phrases import GAPPED, SHAPE_WIDTHS
from bcmr.runtime.arrays import Array, Bytes, Floats, Ints, offsets_of
from bcmr.runtime.hashing import chain
from bcmr.runtime.jit import helper, kernel
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens
from bcmr.text.words import NEGATED, STOPWORD

KINDS = np.array([PHRASE, WORD_LIST, SENTENCE, BUILT_IN, CORRECTION], object)  # by origin
_NEW_LINE, _SPACE, _WILDCARD, _TILDE = b"\n *~"
_new_evidence = functools.partial(tuple.__new__, Evidence)  # three times as quick as its constructor
_new_span = functools.partial(tuple.__new__, Span)


def slot_text(word: str, is_negated: object) -> str:
    return "~" + word if is_negated else word


def sentence_text(are_stopwords: Iterable[bool], words: Sequence[str | None]) -> str:
    """`words` has the other positions, with None for a wildcard."""
    others = iter(words)
    return "[" + " ".join("_" if is_stopword else next(others) or "*" for is_stopword in are_stopwords) + "]"


class _Ranking(NamedTuple):
    slots: Ints  # a hash table of the current text's rows
    heap: Ints
    sums: Floats  # by row: the weight of its pattern's every occurrence, at the first
    chosen: Ints
    offsets: Ints  # texts as runs of `chosen`


@helper
def _sum_repeats(rows: Array, start: int, end: int, out: _Ranking) -> int:
    """Lists each different pattern's first row in the heap, and counts them."""
    size, count = 2 * (end - start) + 1, 0
    for slot in range(size):
        out.slots[slot] = -1
    for number in range(start, end):
        row = rows[number]
        slot = (chain(row["key"], row["origin"]) >> 8 & 0xFFFFFFFF) * size >> 32
        while out.slots[slot] >= 0:
            other = rows[out.slots[slot]]
            if other["key"] == row["key"] and other["origin"] == row["origin"] and other["shape"] == row["shape"]:
                break
            slot = (slot + 1) % size
        if out.slots[slot] < 0:
            out.slots[slot], out.heap[count], out.sums[number] = number, number, 0.0
            count += 1
        out.sums[out.slots[slot]] += row["weight"]
    return count


@helper
def _is_stronger(sums: Floats, row: int, other: int) -> bool:
    return abs(sums[row]) > abs(sums[other]) or (abs(sums[row]) == abs(sums[other]) and row < other)


@helper
def _sink(heap: Ints, size: int, place: int, sums: Floats) -> None:
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += int(child + 1 < size and _is_stronger(sums, heap[child + 1], heap[child]))
        if _is_stronger(sums, heap[place], heap[child]):
            break
        heap[place], heap[child] = heap[child], heap[place]
        place = child


@kernel
def _rank(rows: Array, most: int, out: _Ranking) -> None:
    start = end = count = 0
    for text in range(len(out.offsets) - 1):
        while end < len(rows) and rows[end]["text"] == text:
            end += 1
        size = _sum_repeats(rows, start, end, out)
        for place in range(size // 2, -1, -1):
            _sink(out.heap, size, place, out.sums)
        for left in range(size - 1, max(size - most, 0) - 1, -1):
            out.chosen[count], out.heap[0] = out.heap[0], out.heap[left]
            count += 1
            _sink(out.heap, left, 0, out.sums)
        out.offsets[text + 1], start = count, end


def strongest(contributions: Array, texts: int, most: int | None = None) -> tuple[Array, Ints]:
    """Each text's different patterns, strongest first, and their offsets. A row stands at the first occurrence."""
    size = len(contributions)
    heap, chosen = np.empty((2, size), np.int64)
    out = _Ranking(np.empty(2 * size + 1, np.int64), heap, np.empty(size), chosen, np.zeros(texts + 1, np.int64))
    _rank(contributions, size if most is None else most, out)
    chosen = chosen[: out.offsets[texts]]
    rows = contributions.take(chosen)
    rows["weight"] = out.sums.take(chosen)
    return rows, out.offsets


@kernel
def _spell(rows: Array, tokens: Tokens, out: Bytes) -> int:
    """A line for each row, empty for a sentence pattern. Gives the bytes needed, and writes those that fit."""
    size = 0
    for number in range(len(rows)):
        first, shape = rows[number]["word"], rows[number]["shape"]
        for step in range(0 if rows[number]["origin"] == FROM_SENTENCE else SHAPE_WIDTHS[shape]):
            start, end = tokens.spelling_offsets[first + step], tokens.spelling_offsets[first + step + 1]
            if size + end - start + 3 > len(out):
                size += end - start + 3
                continue
            out[size] = _SPACE
            size += int(step > 0)
            if shape == GAPPED and step == 1:
                out[size] = _WILDCARD
                size += 1
                continue
            out[size] = _TILDE
            size += int((tokens.marks[first + step] & NEGATED) != 0)
            for position in range(start, end):
                out[size] = tokens.spelling[position]
                size += 1
        if size < len(out):
            out[size] = _NEW_LINE
        size += 1
    return size


def _phrase_texts(rows: Array, tokens: Tokens) -> list[str]:
    buffer = np.empty(40 * len(rows), np.uint8)
    while (size := _spell(rows, tokens, buffer)) > len(buffer):
        buffer = np.empty(2 * size, np.uint8)
    return unicodedata.normalize("NFC", str(buffer.data[:size], "utf-8")).split("\n")[:-1]


def _sentence_pattern(tokens: Tokens, start: int, matched: int) -> tuple[str, list[int]]:
    """For the sentence that starts at a word: the pattern of the matched positions, and the words at them."""
    end = tokens.sentence_offsets[np.searchsorted(tokens.sentence_offsets, start, "right")]
    are_stopwords = tokens.marks[start:end] & STOPWORD != 0
    others = (start + np.flatnonzero(~are_stopwords)).tolist()
    fixed = [word for position, word in enumerate(others) if matched >> position & 1]
    return sentence_text(are_stopwords, [tokens.word(word) if word in fixed else None for word in others]), fixed


@kernel
def _find_counts(rows: Array, columns: CountColumns, negative: Ints, positive: Ints) -> bool:
    """Those of the phrases. Gives whether any row is of another kind."""
    has_others = False
    for number in range(len(rows)):
        origin, entry = rows[number]["origin"], rows[number]["entry"]
        if origin == FROM_SENTENCE or origin == FROM_CORRECTIONS:
            has_others = True
        elif origin == FROM_BUILT_IN:
            negative[number] = count_at(columns.built_in_negative, entry)
            positive[number] = count_at(columns.built_in_positive, entry)
        elif entry >= 0:
            negative[number] = count_at(columns.phrase_negative, entry)
            positive[number] = count_at(columns.phrase_positive, entry)
    return has_others


def evidence_of(scorer: Scorer, tokens: Tokens, rows: Array, offsets: Ints) -> list[list[Evidence]]:
    """For each text, the rows that `strongest` chose, with their spellings and counts."""
    patterns, origins = _phrase_texts(rows, tokens), rows["origin"]
    negative, positive = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    has_others = _find_counts(rows, scorer.count_columns(), negative, positive)
    positives: list[Any] = positive.tolist()
    negatives: list[Any] = negative.tolist()
    for number in (origins == FROM_SENTENCE).nonzero()[0].tolist() if has_others else ():
        row = rows[number]
        node = scorer.generation.parts["nodes"][row["entry"]]
        patterns[number], _ = _sentence_pattern(tokens, row["word"], row["shape"])
        positives[number], negatives[number] = int(node["positive"]), int(node["negative"])
    for number in (origins == FROM_CORRECTIONS).nonzero()[0].tolist() if has_others else ():
        positives[number] = negatives[number] = None
    columns = patterns, positives, negatives, rows["weight"].tolist(), KINDS.take(origins).tolist()
    items = list(map(_new_evidence, zip(*columns, strict=True)))
    return [items[start:end] for start, end in itertools.pairwise(offsets.tolist())]


def paper_evidence(scorer: Scorer, tokens: Tokens) -> tuple[list[Evidence], Floats]:
    """For the only text: a node casts a vote for each of its patterns that match. Also each word's part in them."""
    votes: Counter[tuple[str, int, int]] = Counter()  # Python's integers, so exact
    leans = np.zeros(len(tokens.hashes))
    for sentence in range(len(tokens.sentence_offsets) - 1):
        offsets = tokens.sentence_offsets[sentence : sentence + 2]
        for number, matched in scorer.paper_matches(Words(tokens.hashes, tokens.marks, offsets)):
            node = scorer.generation.parts["nodes"][number]
            pattern, fixed = _sentence_pattern(tokens, offsets[0], matched)
            weight = int(node["sign"]) << (matched & int(node["free"])).bit_count()
            votes[pattern, int(node["positive"]), int(node["negative"])] += weight
            leans[fixed] += weight / len(fixed)
    items = [Evidence(*key, weight, SENTENCE) for key, weight in votes.items()]
    return sorted(items, key=lambda item: (-abs(item.weight), item.pattern)), leans


def spans_of(texts: Texts, tokens: Tokens, word_weights: Floats) -> list[Span]:
    """The words with their weights, each placed in its own text, in characters rather than bytes."""
    first = texts.offsets[0]
    characters = offsets_of(texts.data[first : texts.offsets[-1]] & 0xC0 != 0x80)
    starts, ends = characters[tokens.starts - first], characters[tokens.ends - first]
    if texts.size > 1:
        before = np.repeat(characters[texts.offsets[:-1] - first], np.diff(tokens.text_word_offsets))
        starts, ends = starts - before, ends - before
    return list(map(_new_span, zip(starts.tolist(), ends.tolist(), word_weights.tolist(), strict=True)))
