"""`bcmr patterns`: lists, filters, ranks and exports the patterns in a counting model's index."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bcmr.browse.notation import ANY_STOPWORD, WILDCARD, Pattern, parse_pattern
from bcmr.model.counting import CountingModel
from bcmr.model.evidence import sentence_text, slot_text
from bcmr.model.explanation import PHRASE, SENTENCE
from bcmr.patterns import sentences
from bcmr.patterns.phrases import COUNT_WIDTH, pack, unpack
from bcmr.patterns.weights import SENTENCE_SHARE, lean
from bcmr.runtime.arrays import Array, Bools, Floats, Ints, owners_of
from bcmr.text.tokeniser import spell
from bcmr.text.words import STOPWORDS

_EXPORT_ROWS = 50_000
_MOST_CANDIDATES = 200_000
_GRAMMAR = {*STOPWORDS, WILDCARD, ANY_STOPWORD}


class Entry(NamedTuple):
    pattern: str
    family: str
    label: str
    positive: int
    negative: int
    weight: float


@dataclass(frozen=True)
class Filter:
    word: str | None = None
    shape: str | None = None
    family: str | None = None
    min_count: int = 1


class _Speller:
    def __init__(self, model: CountingModel) -> None:
        hashes, offsets, data = map(model.generation.array, ("spelled_hashes", "spelling_offsets", "spellings"))

        def word(key: int) -> str:
            position = np.searchsorted(hashes, np.int64(key))
            return spell(data[offsets[position] : offsets[position + 1]])

        self.word = functools.cache(word)


class _Family:
    """The kept patterns of one family that pass a filter."""

    name: str
    rows: Ints
    counts: Array  # negative, positive
    signs: Ints
    base_rates: Floats

    def entries(self, chosen: Ints) -> list[Entry]:
        columns = (self.counts[chosen, 1], self.counts[chosen, 0], self.signs[chosen])
        return [
            Entry(text, self.name, "positive" if sign > 0 else "negative", positive, negative, round(weight, 6))
            for (text, weight), positive, negative, sign in zip(
                self.describe(chosen), *(column.tolist() for column in columns), strict=True
            )
        ]

    def describe(self, chosen: Ints) -> list[tuple[str, float]]:
        raise NotImplementedError

    def strengths(self) -> Floats:
        """The log odds ratio less two standard errors, so that flukes sink, times the log of the count."""
        negative, positive = self.counts[:, 0] + 0.5, self.counts[:, 1] + 0.5
        rates = np.clip(self.base_rates, 1e-9, 1 - 1e-9)
        ratio = np.abs(np.log(positive / negative * (1 - rates) / rates))
        return (ratio - 2 * np.sqrt(1 / positive + 1 / negative)) * np.log(positive + negative)  # type: ignore[no-any-return]


def _slot_matches(slots: Ints, word_hashes: Ints, key: int, is_negated: bool) -> Bools:
    return (slots > 0) & (word_hashes[(slots >> 1) - 1] == key) & ((slots & 1) >= is_negated)  # type: ignore[no-any-return]


class _Phrases(_Family):
    name = PHRASE

    def __init__(self, model: CountingModel, words: list[int], shape: Pattern | None, min_count: int) -> None:
        array = model.generation.array
        self._hashes, self._weights, self._speller = array("word_hashes"), array("phrase_weights"), _Speller(model)
        counts = array("phrase_counts").reshape(-1, COUNT_WIDTH)[:, :2].astype(np.int64)
        self._slots = np.column_stack(unpack(array("phrase_keys")))
        passes = (self._weights != 0) & (counts.sum(axis=1) >= min_count)
        for key in words:
            passes &= _slot_matches(self._slots, self._hashes, key, False).any(axis=1)
        if shape:
            widths = np.where(self._slots[:, 2], 3, np.where(self._slots[:, 1], 2, 1))
            passes &= (widths == len(shape.slots)) & (not shape.is_sentence)
            for position, slot in enumerate(shape.slots[:3]):
                passes &= _slot_matches(self._slots[:, position], self._hashes, slot.hash, slot.is_negated) | (
                    not slot.hash
                )
        self.rows = np.flatnonzero(passes)
        self.counts, self.signs = counts[self.rows], np.sign(self._weights[self.rows]).astype(np.int64)
        self.base_rates = np.array(model.scorer.rates.positive_share)

    def describe(self, chosen: Ints) -> list[tuple[str, float]]:
        def text(slots: list[int]) -> str:
            used = slots[: 3 if slots[2] else 2 if slots[1] else 1]
            return " ".join(
                slot_text(self._speller.word(self._hashes[(slot >> 1) - 1]), slot & 1) if slot else WILDCARD
                for slot in used
            )

        rows = self.rows[chosen]
        return list(zip(map(text, self._slots[rows].tolist()), self._weights[rows].tolist(), strict=True))


class _Sentences(_Family):
    """A node is shown as its most specific pattern."""

    name = SENTENCE

    def __init__(self, model: CountingModel, words: list[int], shape: Pattern | None, min_count: int) -> None:
        array = model.generation.array
        self._nodes, self._words, self._speller = (
            array("nodes").reshape(-1, sentences.NODE_WIDTH),
            array("node_words"),
            _Speller(model),
        )
        self._signatures = array("group_signatures")[owners_of(array("group_offsets"))]
        counts = self._nodes[:, [sentences.NEGATIVE, sentences.POSITIVE]]
        lengths = sentences.lengths_of(self._signatures)
        passes = (self._nodes[:, sentences.SIGN] != 0) & (counts.sum(axis=1) >= min_count)
        for key in words:
            passes &= np.any([self._has(position, key) for position in range(int(lengths.max(initial=1)))], axis=0)
        if shape:
            passes &= (self._signatures == signature_of_pattern(shape)) & shape.is_sentence
            for position, slot in enumerate(slot for slot in shape.slots if slot.word != ANY_STOPWORD):
                passes &= self._has(position, slot.hash) | (not slot.hash)
        self.rows = np.flatnonzero(passes)
        self.counts, self.signs = counts[self.rows], self._nodes[self.rows, sentences.SIGN]
        self.base_rates = array("base_rates")[lengths[self.rows]]

    def _has(self, position: int, key: int) -> Bools:
        is_named = (self._nodes[:, sentences.FIXED] | self._nodes[:, sentences.FREE]) >> position & 1 == 1
        return is_named & (self._words.take(self._nodes[:, sentences.WORDS] + position, mode="clip") == key)  # type: ignore[no-any-return]

    def describe(self, chosen: Ints) -> list[tuple[str, float]]:
        described = []
        for row, rate in zip(self.rows[chosen].tolist(), self.base_rates[chosen].tolist(), strict=True):
            fixed, free, start, negative, positive, _ = self._nodes[row].tolist()
            are_stopwords = [bit == "1" for bit in bin(self._signatures[row])[:2:-1]]
            keys = self._words[start : start + are_stopwords.count(False)].tolist()
            words = [
                self._speller.word(key) if (fixed | free) >> position & 1 else None for position, key in enumerate(keys)
            ]
            described.append((sentence_text(are_stopwords, words), SENTENCE_SHARE * lean(positive, negative, rate)))
        return described


def signature_of_pattern(pattern: Pattern) -> int:
    return sum(1 << position for position, slot in enumerate(pattern.slots) if slot.word == ANY_STOPWORD) | 1 << len(
        pattern.slots
    )


def stored_counts(model: CountingModel, pattern: Pattern) -> tuple[int, int] | None:
    """The positive and negative counts of exactly this pattern, if the index has it."""
    if pattern.is_sentence:
        named = sum(
            1 << position
            for position, slot in enumerate(slot for slot in pattern.slots if slot.word != ANY_STOPWORD)
            if slot.hash
        )
        family = _Sentences(model, [], pattern, 1)
        fixed = model.generation.array("nodes").reshape(-1, sentences.NODE_WIDTH)[family.rows, sentences.FIXED]
        found = family.counts[fixed & ~named == 0]
    else:
        hashes, keys = model.generation.array("word_hashes"), model.generation.array("phrase_keys")
        ids = [
            np.flatnonzero(hashes == slot.hash) + 1 if slot.hash else np.zeros(1, np.int64) for slot in pattern.slots
        ]
        if len(ids) > 3 or not all(map(len, ids)) or not (pattern.slots[0].hash and pattern.slots[-1].hash):
            return None
        slots = [word_id << 1 | slot.is_negated for word_id, slot in zip(ids, pattern.slots, strict=True)]
        found = model.generation.array("phrase_counts").reshape(-1, COUNT_WIDTH)[keys == pack(*[*slots, 0, 0][:3])]
    return (int(found[0, 1]), int(found[0, 0])) if len(found) else None


def _families(model: CountingModel, wanted: Filter) -> list[_Family]:
    words = [slot.hash for slot in parse_pattern(wanted.word).slots if slot.hash] if wanted.word else []
    shape = parse_pattern(wanted.shape) if wanted.shape else None
    return [
        family(model, words, shape, wanted.min_count)
        for family in (_Phrases, _Sentences)
        if wanted.family in (None, family.name)
    ]


def strongest(model: CountingModel, wanted: Filter, most: int) -> list[Entry]:
    """So many of each sign, leaving out any pattern that mostly repeats the words of one above it."""
    families = _families(model, wanted)
    asked = {slot.word for text in (wanted.word, wanted.shape) if text for slot in parse_pattern(text).slots}
    strengths = np.concatenate([family.strengths() for family in families])
    signs = np.concatenate([family.signs for family in families])
    listed: list[Entry] = []
    for sign in (1, -1):
        order = np.flatnonzero(signs == sign)
        shown: list[set[str]] = []
        for position in order[np.argsort(-strengths[order], kind="stable")][:_MOST_CANDIDATES].tolist():
            if len(shown) == most:
                break
            family = families[position >= len(families[0].rows)]
            [entry] = family.entries(np.array([position - len(families[0].rows) * (family is not families[0])]))
            words = {word.strip("[]~") for word in entry.pattern.split()}
            words = words - _GRAMMAR - asked or {" ".join(sorted(asked)) or entry.pattern}
            if not any(2 * len(words & other) > min(len(words), len(other)) for other in shown):
                shown.append(words)
                listed.append(entry)
    return listed


def all_tables(model: CountingModel, wanted: Filter) -> Iterator[Any]:
    """Every pattern that passes the filter, as Arrow tables, each family strongest first."""
    import pyarrow as pa

    from bcmr.corpus.table import number_column, string_column

    for family in _families(model, wanted):
        order = np.argsort(-family.strengths(), kind="stable")
        for start in range(0, len(order) or 1, _EXPORT_ROWS):
            columns = list(zip(*family.entries(order[start : start + _EXPORT_ROWS]), strict=True)) or [()] * len(
                Entry._fields
            )
            numbers = (
                np.array(values, kind) for values, kind in zip(columns[3:], (np.int64, np.int64, float), strict=True)
            )
            yield pa.table([*map(string_column, columns[:3]), *map(number_column, numbers)], Entry._fields)
