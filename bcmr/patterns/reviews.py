"""What counting needs to know about whole reviews: which are copies, and what each sentence counts for."""

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bcmr.patterns.method import Emphasis
from bcmr.patterns.protection import Protection
from bcmr.patterns.vocabulary import word_ids
from bcmr.patterns.weights import emphasis_of
from bcmr.runtime.arrays import Array, Bools, Float32s, Floats, Int32s, Ints, unsigned, wide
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


class Outlines(NamedTuple):
    """By review. An outline is a review's common words, with one blank for each run of others."""

    keys: Ints
    words: Ints
    kept_words: Ints
    is_private: Bools  # it has a private word

    def may_be_template(self, protection: Protection) -> Bools:
        return (self.kept_words >= protection.template_words) & (2 * self.kept_words >= self.words)

    @property
    def disguises(self) -> Ints:
        """Stand in for the fingerprints of private reviews, which would let a guess at a private word be checked."""
        return chain(self.keys, self.words)  # type: ignore[no-any-return]


BLANK, PRIVATE_BLANK = range(2)


@kernel
def _outline(words: Int32s, offsets: Ints, shown: Ints, out: Outlines) -> None:
    for review in range(len(offsets) - 1):
        key, kept, private, was_kept = GOLDEN, 0, 0, 1
        for word in range(unsigned(offsets[review]), unsigned(offsets[review + 1])):
            value = shown[unsigned(words[word])]
            is_kept = wide(value >> 1 != 0)
            extended = chain(key, value & -is_kept)
            key = extended if is_kept | was_kept else key
            kept += is_kept
            private |= wide(value == PRIVATE_BLANK)
            was_kept = is_kept
        out.keys[review], out.kept_words[review], out.is_private[review] = mix(key), kept, private


def outlines_of(words: Int32s, offsets: Ints, shown: Ints) -> Outlines:
    """`shown` has, for each word number, a common word's hash or one of the blanks."""
    count = len(offsets) - 1
    out = Outlines(np.empty(count, np.int64), np.diff(offsets), np.empty(count, np.int64), np.empty(count, bool))
    _outline(words, offsets, shown, out)
    return out


def outline_reviews(tokens: Tokens, common_words: Ints) -> Outlines:
    """With a model's common words. A model does not know which of the others are private."""
    distinct = Numbering()
    words = distinct.add(tokens.hashes)
    shown = np.where(word_ids(common_words, distinct.keys), distinct.keys, BLANK)
    return outlines_of(words, tokens.text_word_offsets, shown)


def scaled(emphasis: Array, scales: Array) -> NDArray[np.uint16]:
    """A sentence that counts still counts for at least one."""
    return np.clip(np.rint(emphasis * scales), emphasis > 0, 0xFFFF).astype(np.uint16)  # type: ignore[no-any-return]


class Trained(NamedTuple):
    """What a model stores of the reviews that it counted. Each field is one of its parts."""

    fingerprints: Ints  # or disguises, with their classes, sorted
    fingerprint_scales: Float32s  # of their emphasis; empty where all are 1
    common_words: Ints  # sorted

    @classmethod
    def stored_in(cls, parts: Container[str], array: Callable[[str], Array]) -> "Trained":
        """Format 1 has only the fingerprints, and the built-in model has nothing."""
        absent: Array = np.zeros(0, np.int64)
        return cls(*(array(name) if name in parts else absent for name in cls._fields))

    def recall(self, tokens: Tokens, described: Described) -> tuple[Ints, NDArray[np.uint16]]:
        """The class that each review was counted as, or -1; and the emphasis that its sentences had."""
        classes, places = np.full(len(described.fingerprints), -1), np.zeros(len(described.fingerprints), np.int64)
        if not len(self.fingerprints):
            return classes, described.emphasis
        for names in (outline_reviews(tokens, self.common_words).disguises, described.fingerprints):
            for side in (0, 1):
                keys = with_class(names, side)
                found = np.searchsorted(self.fingerprints[:-1], keys)
                is_found = self.fingerprints[found] == keys
                classes[is_found], places[is_found] = side, found[is_found]
        if not len(self.fingerprint_scales):
            return classes, described.emphasis
        scales = np.where(classes >= 0, self.fingerprint_scales[places], 1)
        return classes, scaled(described.emphasis, np.repeat(scales, np.diff(tokens.text_offsets)))
