"""`bcmr patterns`: lists, filters, ranks and exports the patterns in a counting model's index."""

import functools
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bcmr.browse.notation import ANY_STOPWORD, WILDCARD, Pattern, parse_pattern
from bcmr.index.counts import all_counts
from bcmr.index.search import LEAN_UNIT
from bcmr.model.counting import CountingModel
from bcmr.model.evidence import sentence_text, slot_text
from bcmr.model.explanation import PHRASE, SENTENCE
from bcmr.patterns import sentences
from bcmr.patterns.phrases import pack, unpack
from bcmr.patterns.vocabulary import word_ids
from bcmr.patterns.weights import lean
from bcmr.runtime.arrays import Bools, Floats, Ints, owners_of
from bcmr.runtime.errors import BcmrError
from bcmr.text.tokeniser import spell

_EXPORT_ROWS = 50_000
_MOST_CANDIDATES = 200_000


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
    negative: Ints
    positive: Ints
    signs: Ints
    base_rates: Floats

    def entries(self, chosen: Ints) -> list[Entry]:
        columns = (self.positive[chosen], self.negative[chosen], self.signs[chosen])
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
        negative, positive = self.negative + 0.5, self.positive + 0.5
        rates = np.clip(self.base_rates, 1e-9, 1 - 1e-9)
        ratio = np.abs(np.log(positive / negative * (1 - rates) / rates))
        return (ratio - 2 * np.sqrt(1 / positive + 1 / negative)) * np.log(positive + negative)  # type: ignore[no-any-return]


def _slot_matches(slots: Ints, word_hashes: Ints, key: int, is_negated: bool) -> Bools:
    return (slots > 0) & (word_hashes[(slots >> 1) - 1] == key) & ((slots & 1) >= is_negated)  # type: ignore[no-any-return]


class _Phrases(_Family):
    name = PHRASE

    def __init__(self, model: CountingModel, words: list[int], shape: Pattern | None, min_count: int) -> None:
        array = model.generation.array
        self._hashes, self._speller = array("word_hashes"), _Speller(model)
        self._slots = np.column_stack(unpack(array("phrase_keys")))
        # A trained model lists what its own counts say.
        if model.scorer.has_counts:
            source, self._weights, share = "phrase", array("phrase_weights"), model.scorer.rates.positive_share
        else:
            source, self._weights = "built_in", array("phrase_leans") / LEAN_UNIT
            share = model.info()["built_in"]["base_rate"]
        negative, positive = (all_counts(model.generation, f"{source}_{side}") for side in ("negative", "positive"))
        counts_agree = self._weights * (positive * (1 - share) - negative * share) > 0
        passes = counts_agree & (negative + positive >= min_count)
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
        self.negative, self.positive = negative[self.rows], positive[self.rows]
        self.signs = np.sign(self._weights[self.rows]).astype(np.int64)
        self.base_rates = np.array(share)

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
        self._nodes, self._words, self._speller = array("nodes"), array("node_words"), _Speller(model)
        self._weights = model.stored_method.weights
        self._signatures = array("group_signatures")[owners_of(array("group_offsets"))]
        negative, positive = self._nodes["negative"].astype(np.int64), self._nodes["positive"].astype(np.int64)
        lengths = sentences.lengths_of(self._signatures)
        passes = (self._nodes["sign"] != 0) & (negative + positive >= min_count)
        for key in words:
            passes &= np.any([self._has(position, key) for position in range(int(lengths.max(initial=1)))], axis=0)
        if shape:
            signature = sentences.signature_from([slot.word == ANY_STOPWORD for slot in shape.slots])
            passes &= (self._signatures == signature) & shape.is_sentence
            for position, slot in enumerate(slot for slot in shape.slots if slot.word != ANY_STOPWORD):
                passes &= self._has(position, slot.hash) | (not slot.hash)
        self.rows = np.flatnonzero(passes)
        self.negative, self.positive = negative[self.rows], positive[self.rows]
        self.signs = self._nodes["sign"][self.rows]
        self.base_rates = array("base_rates")[lengths[self.rows]]

    def _has(self, position: int, key: int) -> Bools:
        is_named = (self._nodes["fixed"] | self._nodes["free"]) >> position & 1 == 1
        return is_named & (self._words.take(self._nodes["words"] + position, mode="clip") == key)  # type: ignore[no-any-return]

    def describe(self, chosen: Ints) -> list[tuple[str, float]]:
        described = []
        for row, rate in zip(self.rows[chosen].tolist(), self.base_rates[chosen].tolist(), strict=True):
            node, are_stopwords = self._nodes[row], sentences.stopwords_in(int(self._signatures[row]))
            keys = self._words[node["words"] : node["words"] + are_stopwords.count(False)].tolist()
            named = node["fixed"] | node["free"]
            words = [self._speller.word(key) if named >> position & 1 else None for position, key in enumerate(keys)]
            weight = lean(int(node["positive"]), int(node["negative"]), rate, self._weights.smoothing)
            described.append((sentence_text(are_stopwords, words), weight * (self._weights.sentence_share or 1)))
        return described


def _sentence_counts(model: CountingModel, pattern: Pattern) -> tuple[Ints, Ints]:
    others = [slot for slot in pattern.slots if slot.word != ANY_STOPWORD]
    named = sum(1 << position for position, slot in enumerate(others) if slot.hash)
    family = _Sentences(model, [], pattern, 1)
    is_it = model.generation.array("nodes")["fixed"][family.rows] & ~named == 0
    return family.positive[is_it], family.negative[is_it]


def _phrase_counts(model: CountingModel, pattern: Pattern) -> tuple[Ints, Ints]:
    generation, slots = model.generation, np.zeros((max(len(pattern.slots), 3), 1), np.int64)
    ids = word_ids(generation.array("word_hashes"), np.array([slot.hash for slot in pattern.slots]))
    slots[: len(ids), 0] = 2 * ids + [slot.is_negated for slot in pattern.slots]
    is_known = all(word_id or not slot.hash for word_id, slot in zip(ids, pattern.slots, strict=True))
    is_phrase = is_known and len(ids) <= 3 and ids[0] and ids[-1]
    entries = np.flatnonzero((generation.array("phrase_keys") == pack(*slots[:3])) & bool(is_phrase))
    return all_counts(generation, "phrase_positive")[entries], all_counts(generation, "phrase_negative")[entries]


def stored_counts(model: CountingModel, pattern: Pattern) -> tuple[int, int] | None:
    """The model's own positive and negative counts of exactly this pattern, if it keeps them."""
    if not model.scorer.has_counts:
        return None
    positive, negative = (_sentence_counts if pattern.is_sentence else _phrase_counts)(model, pattern)
    return (int(positive[0]), int(negative[0])) if (positive + negative).any() else None


def _families(model: CountingModel, wanted: Filter) -> list[_Family]:
    if wanted.family == SENTENCE and not model.scorer.has_counts:
        raise BcmrError("The built-in model holds no sentence patterns. Train a model on your reviews.")
    slots = parse_pattern(wanted.word, model.language).slots if wanted.word else []
    shape = parse_pattern(wanted.shape, model.language) if wanted.shape else None
    return [
        family(model, [slot.hash for slot in slots if slot.hash], shape, wanted.min_count)
        for family in (_Phrases, _Sentences)
        if wanted.family in (None, family.name) and (family is _Phrases or model.scorer.has_counts)
    ]


def _ranked(families: list[_Family], sign: int) -> Iterator[Entry]:
    """The patterns of one sign, from all the families, strongest first."""
    places = [np.flatnonzero(family.signs == sign) for family in families]
    owners = np.repeat(np.arange(len(families)), list(map(len, places)))
    strengths = np.concatenate([family.strengths()[own] for family, own in zip(families, places, strict=True)])
    order = np.argsort(-strengths, kind="stable")[:_MOST_CANDIDATES]
    for owner, place in zip(owners[order], np.concatenate(places)[order], strict=True):
        yield from families[owner].entries(np.array([place]))


def strongest(model: CountingModel, wanted: Filter, most: int) -> list[Entry]:
    """So many of each sign, leaving out any pattern that mostly repeats the words of one above it."""
    families = _families(model, wanted)
    filters = [parse_pattern(text, model.language) for text in (wanted.word, wanted.shape) if text]
    asked = {slot.word for pattern in filters for slot in pattern.slots}
    uninformative = {unicodedata.normalize("NFC", word) for word in (*model.language.stopwords, *asked)}
    uninformative |= {WILDCARD, ANY_STOPWORD}
    listed: list[Entry] = []
    for sign in (1, -1):
        shown: list[set[str]] = []
        for entry in _ranked(families, sign):
            words = {word.strip("[]~") for word in entry.pattern.split()} - uninformative
            words = words or {" ".join(sorted(asked)) or entry.pattern}
            if not any(2 * len(words & other) > min(len(words), len(other)) for other in shown):
                shown.append(words)
                listed.append(entry)
            if len(shown) == most:
                break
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
