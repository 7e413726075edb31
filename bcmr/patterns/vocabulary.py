"""A vocabulary is the sorted hashes of the words that can be in a phrase. A word's id is its position, from 1."""

import numpy as np

from bcmr.runtime.arrays import Bytes, Int32s, Ints
from bcmr.runtime.hashing import hash_words
from bcmr.text.language import Language
from bcmr.text.words import NEGATOR, STOPWORD


def word_ids(vocabulary: Ints, hashes: Ints) -> Int32s:
    if not len(vocabulary):
        return np.zeros(len(hashes), np.int32)
    order, positions = np.argsort(hashes), np.empty(len(hashes), np.int64)  # in order, the search stays in the cache
    positions[order] = np.minimum(np.searchsorted(vocabulary, hashes[order]), len(vocabulary) - 1)
    return np.where(vocabulary[positions] == hashes, positions + 1, 0).astype(np.int32)


def word_marks(vocabulary: Ints, language: Language) -> Bytes:
    """By word id: whether it is a negator or a stopword. The empty slot, id 0, counts as a stopword."""
    marks = np.zeros(len(vocabulary) + 1, np.uint8)
    for mark in (NEGATOR, STOPWORD):
        marks[word_ids(vocabulary, hash_words(language.words_by_trait[mark]))] = mark
    marks[0] = STOPWORD
    return marks
