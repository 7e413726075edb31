"""Counts phrases in the rated reviews, with and without the sentences that have labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bcmr.patterns.method import Method
from bcmr.patterns.phrases import SHAPES, PhraseCounts, phrase_keys
from bcmr.patterns.reviews import describe_reviews
from bcmr.patterns.weights import Rates
from bcmr.runtime.arrays import owners_of, row_sums, take_rows
from bcmr.runtime.hashing import Numbering, first_positions, hash_words, mix
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import Tokens, tokenise, tokenise_in_runs
from tools.data import polar, read_rows

CORPORA = "apps books books-balanced clothing electronics employers games hotels household movies restaurants video"
_LEAST_REVIEWS = 5  # that a word must be in


def balanced_sample(data: Path, without: str | None = None) -> tuple[list[str], np.ndarray]:
    """As much positive text as negative from each corpus, or its topic's words would lean. The files are shuffled."""
    texts, classes = [], []
    for name in CORPORA.split():
        rows = [] if name == without else polar(read_rows(data / f"reviews/{name}.jsonl.zst"))
        sides = [[row["text"] for row in rows if (row["stars"] > 3) == side] for side in (False, True)]
        sizes = [np.cumsum([0, *map(len, side)]) for side in sides]
        for number, (side, size) in enumerate(zip(sides, sizes, strict=True)):
            taken = side[: np.searchsorted(size, min(sizes[0][-1], sizes[1][-1]))]
            texts += taken
            classes += [number] * len(taken)
    return texts, np.array(classes)


class Vocabulary(NamedTuple):
    hashes: np.ndarray  # sorted
    spellings: list[bytes]

    def ids_of(self, hashes: np.ndarray) -> np.ndarray:
        numbering = Numbering(len(self.hashes))
        numbering.add(self.hashes)
        ids = numbering.add(hashes) + 1
        return np.where(ids <= len(self.hashes), ids, 0).astype(np.int32)

    def keys_of(self, tokens: Tokens) -> np.ndarray:
        """By word and shape."""
        keys = np.empty(SHAPES * len(tokens.hashes), np.int64)
        phrase_keys(self.ids_of(tokens.hashes), tokens.marks, keys)
        return keys


def common_words(texts: list[str], always: str, method: Method) -> Vocabulary:
    """Those in several reviews, and those of `always`; but no word for a group of people, and no long number."""
    numbering, spellings, reviews = Numbering(), [], np.zeros(1 << 21, np.int64)
    for _, tokens in tokenise_in_runs(from_strings([*texts, *[always] * _LEAST_REVIEWS]), method.language):
        known = numbering.count
        numbers = numbering.add(tokens.hashes)
        data, lengths = take_rows(
            tokens.spelling, tokens.spelling_offsets, first_positions(numbers, numbering.count, known)
        )
        spellings += [part.tobytes() for part in np.split(data, np.cumsum(lengths))[:-1]]
        np.add.at(reviews, np.unique(owners_of(tokens.text_word_offsets) << 32 | numbers) & 0xFFFFFFFF, 1)
    is_common = (reviews[: numbering.count] >= _LEAST_REVIEWS) & ~np.isin(
        numbering.keys, hash_words(method.language.groups)
    )
    kept = [word for word in np.flatnonzero(is_common) if sum(48 <= byte <= 57 for byte in spellings[word]) <= 4]
    kept.sort(key=numbering.keys.__getitem__)
    return Vocabulary(numbering.keys[kept], [spellings[word] for word in kept])


def sentence_hashes(tokens: Tokens) -> np.ndarray:
    return row_sums(tokens.hashes, tokens.sentence_offsets)


class Counted(NamedTuple):
    counts: PhraseCounts
    rates: Rates


def _runs(texts: list[str], method: Method) -> Iterator[tuple[int, Tokens]]:
    for start in range(0, len(texts), 10_000):
        yield start, tokenise(from_strings(texts[start : start + 10_000]), method.language)


def count_phrases(
    texts: list[str],
    classes: np.ndarray,
    vocabulary: Vocabulary,
    labelled: Tokens,
    more_keys: np.ndarray,
    method: Method,
) -> tuple[Counted, Counted]:
    """Over all the sentences; and over those with no label, which a fit must use or it would trust counts too much.

    The phrases are the same in both: the frequent ones, those of the labelled sentences, and `more_keys`.
    """
    numbering, has_label = Numbering(1 << 24), np.unique(sentence_hashes(labelled))
    labelled_keys = np.append(vocabulary.keys_of(labelled), more_keys)
    keys = [labelled_keys[first_positions(numbering.add(mix(labelled_keys)), numbering.count)]]
    wanted = numbering.count
    # By phrase, then by whether the sentence has a label and by class.
    counts, sums = np.zeros((2, 1 << 25, 4), np.int32)
    words, emphasised = np.zeros((2, 4))
    for start, tokens in _runs(texts, method):
        emphasis = describe_reviews(tokens, method.emphasis).emphasis.astype(np.int32)
        cells = 2 * np.isin(sentence_hashes(tokens), has_label) + classes[start + owners_of(tokens.text_offsets)]
        lengths = np.diff(tokens.sentence_offsets)
        words += np.bincount(cells, lengths * (emphasis > 0), 4)
        emphasised += np.bincount(cells, lengths * emphasis, 4)
        found, sentences = vocabulary.keys_of(tokens), np.repeat(owners_of(tokens.sentence_offsets), SHAPES)
        is_counted = (found != 0) & (emphasis[sentences] > 0)
        found, sentences, known = found[is_counted], sentences[is_counted], numbering.count
        numbers = numbering.add(mix(found))
        keys.append(found[first_positions(numbers, numbering.count, known)])
        places = 4 * numbers.astype(np.int64) + cells[sentences]
        np.add.at(counts.reshape(-1), places, np.int32(1))
        np.add.at(sums.reshape(-1), places, emphasis[sentences])
    all_keys = np.concatenate(keys)
    is_kept = counts[: numbering.count].sum(axis=1) >= method.counting.min_count
    is_kept[:wanted] = True
    kept = np.flatnonzero(is_kept & (all_keys != 0))
    kept = kept[np.argsort(all_keys[kept])]

    def counted(with_labelled: int) -> Counted:
        columns = [table[kept, :2] + with_labelled * table[kept, 2:].astype(np.int64) for table in (counts, sums)]
        total, weight = (values[:2] + with_labelled * values[2:] for values in (words, emphasised))
        rates = Rates(float(total[1] / total.sum()), float(weight[1] / weight.sum()), float(weight.sum() / total.sum()))
        return Counted(PhraseCounts(all_keys[kept], *np.hstack(columns).T.copy()), rates)

    return counted(1), counted(0)
