"""What counting needs to know about whole reviews: which are copies, and what each sentence counts for."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bcmr.patterns.method import Emphasis
from bcmr.patterns.weights import emphasis_of
from bcmr.runtime.arrays import Floats, Ints, unsigned, wide
from bcmr.runtime.hashing import GOLDEN, Numbering, chain, first_positions, mix
from bcmr.runtime.jit import kernel
from bcmr.text.tokeniser import Tokens


class Described(NamedTuple):
    fingerprints: Ints  # by review: a hash of its words
    variants: Ints  # and of its punctuation, which picks one copy whatever their order
    emphasis: NDArray[np.uint16]  # by sentence; 0 where the review has already said it


@kernel
def _describe(tokens: Tokens, emphasis: Emphasis, out: Described, sentence_keys: Ints) -> None:
    for review in range(len(tokens.text_offsets) - 1):
        first, last = tokens.text_offsets[review], tokens.text_offsets[review + 1]
        words = tokens.sentence_offsets[last] - tokens.sentence_offsets[first]
        fingerprint = variant = GOLDEN
        for sentence in range(first, last):
            start, end = tokens.sentence_offsets[sentence], tokens.sentence_offsets[sentence + 1]
            key = wide(review)
            for word in range(unsigned(start), unsigned(end)):
                fingerprint = chain(fingerprint, tokens.hashes[word])
                key = chain(key, tokens.hashes[word])
                variant = chain(variant, wide(tokens.marks[word]))
            variant = chain(variant, end - start)
            sentence_keys[sentence] = mix(key)
            out.emphasis[sentence] = emphasis_of(tokens.marks, start, end, words, emphasis)
        out.fingerprints[review] = mix(fingerprint)
        out.variants[review] = variant


def describe_reviews(tokens: Tokens, emphasis: Emphasis) -> Described:
    reviews, sentences = len(tokens.text_offsets) - 1, len(tokens.sentence_offsets) - 1
    out = Described(np.empty(reviews, np.int64), np.empty(reviews, np.int64), np.empty(sentences, np.uint16))
    keys = np.empty(sentences, np.int64)
    _describe(tokens, emphasis, out, keys)
    said = Numbering(sentences)
    numbers = said.add(keys)
    out.emphasis[first_positions(numbers, said.count)[numbers] != np.arange(sentences)] = 0
    return out


def with_class(fingerprints: Ints, classes: Ints | int) -> Ints:
    """Copies with different classes are different reviews."""
    return mix(fingerprints + classes)  # type: ignore[no-any-return]


def sample_rank(hashes: Ints) -> Floats:
    """A number from 0 to 1 that depends on content alone, so that samples by it are seeded and nested."""
    return (mix(~hashes) & 0xFFFFFFFF) / 2**32  # type: ignore[no-any-return]
