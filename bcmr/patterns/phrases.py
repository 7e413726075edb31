"""Phrase patterns: `a`, `a b`, `a b c` and `a * c` within a clause, each packed into one key.

A slot is a word's id and its negation bit. Three slots fill 63 bits, with 0 for an empty slot or
the wildcard. Multiplying by an odd number spreads keys evenly and can be undone. The lowest bit
stays 0, free for a class while counting.
"""

from typing import Any, NamedTuple

import numpy as np

from bcmr.patterns.method import WORD_ID_BITS
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, unsigned, wide
from bcmr.runtime.hashing import GOLDEN
from bcmr.runtime.jit import helper, kernel
from bcmr.text.words import CLAUSE_START, NEGATED

SHAPES = 4
WORD, PAIR, TRIPLE, GAPPED = range(SHAPES)
SHAPE_WIDTHS = (1, 2, 3, 3)
SLOT_BITS = WORD_ID_BITS + 1
SLOT_MASK = (1 << SLOT_BITS) - 1
_INVERSE = np.uint64(pow(int(GOLDEN), -1, 1 << 64)).astype(np.int64)


class PhraseCounts(NamedTuple):
    """By phrase: its occurrences in each class, and their sums of emphasis."""

    keys: Ints
    negative: Ints
    positive: Ints
    negative_emphasis: Ints
    positive_emphasis: Ints

    def take(self, chosen: Array) -> "PhraseCounts":
        return PhraseCounts(*(column[chosen] for column in self))


@helper
def pack(first: Any, second: Any, third: Any) -> Any:
    return (((first << SLOT_BITS | second) << SLOT_BITS | third) << 1) * GOLDEN


@helper
def unpack(key: Any) -> tuple[Any, Any, Any]:
    slots = (key * _INVERSE) >> 1
    return (slots >> 2 * SLOT_BITS) & SLOT_MASK, (slots >> SLOT_BITS) & SLOT_MASK, slots & SLOT_MASK


@helper
def write_phrase_keys(ids: Int32s, marks: Bytes, count: int, keys: Ints) -> None:
    """For each word, the key of each shape that starts there, or 0. Id 0 is a word without a slot."""
    second = third = wide(0)
    for word in range(count - 1, -1, -1):
        word_id, mark = wide(ids[unsigned(word)]), wide(marks[unsigned(word)])
        first = word_id << 1 | (mark & NEGATED) if word_id else word_id
        # Masks stand in for branches, which could not be predicted.
        has_pair, has_gap = -wide((first != 0) & (second != 0)), -wide((first != 0) & (third != 0))
        keys[unsigned(SHAPES * word + WORD)] = pack(first, 0, 0)
        keys[unsigned(SHAPES * word + PAIR)] = pack(first, second, 0) & has_pair
        keys[unsigned(SHAPES * word + TRIPLE)] = pack(first, second, third) & has_pair & has_gap
        keys[unsigned(SHAPES * word + GAPPED)] = pack(first, 0, third) & has_gap
        continues = -wide((mark & CLAUSE_START) == 0)
        second, third = first & continues, second & continues


@kernel
def phrase_keys(ids: Int32s, marks: Bytes, keys: Ints) -> None:
    write_phrase_keys(ids, marks, len(ids), keys)


def words_in(keys: Ints) -> Ints:
    """The different word ids in some phrases."""
    return np.flatnonzero(np.bincount(np.concatenate(unpack(keys)) >> 1, minlength=1)[1:]) + 1


def renumbered(keys: Ints, new_ids: Array) -> Ints:
    """The same phrases in another vocabulary. `new_ids` has each old id's new one, from id 1."""
    ids = np.append(0, new_ids).astype(np.int64)
    return pack(*(ids[slot >> 1] << 1 | slot & 1 for slot in unpack(keys)))  # type: ignore[no-any-return]
