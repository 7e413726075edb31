"""Sentence patterns: a whole sentence with its stopwords made alike and any other words made wild.

Positions count a sentence's other words, from 0. A pattern's key chains its fixed (position, word)
pairs in order, starting from its group's key.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bcmr.runtime.arrays import Bytes, Ints, unsigned, wide
from bcmr.runtime.hashing import chain, mix
from bcmr.runtime.jit import helper
from bcmr.text.words import STOPWORD

MAX_WORDS = 60
# A stored node: bit masks of its fixed and free positions, where its words begin, its counts and its vote.
NODE = np.dtype([(name, "<i8") for name in ("fixed", "free", "words", "negative", "positive", "sign")])
NARROW_NODE = np.dtype(list(zip(NODE.names or (), ("<i8", "<i8", "<u4", "<u4", "<u4", "i1"), strict=True)))


@helper
def signature_of(marks: Bytes, start: int, end: int) -> Any:
    """A bit for each stopword, below one that gives the length. 0 where the sentence has no patterns."""
    if end - start > MAX_WORDS:
        return wide(0)
    signature = wide(1) << (end - start)
    for word in range(start, end):
        signature |= wide((marks[unsigned(word)] & STOPWORD) != 0) << (word - start)
    return wide(0) if signature == (wide(2) << (end - start)) - 1 else signature


def signature_from(are_stopwords: Sequence[bool]) -> int:
    stopwords = sum(1 << position for position, is_stopword in enumerate(are_stopwords) if is_stopword)
    return 1 << len(are_stopwords) | stopwords


def stopwords_in(signature: int) -> list[bool]:
    return [bool(signature >> position & 1) for position in range(signature.bit_length() - 1)]


def lengths_of(signatures: Ints) -> Ints:
    return np.searchsorted(1 << np.arange(1, 63), signatures, side="right")


@helper
def child_key(parent: Any, position: int, word_hash: Any) -> Any:
    return mix(chain(parent + position, word_hash))


@helper
def count_bits(bits: Any) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count
