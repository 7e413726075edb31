"""Finds the reviews that repeat another, word for word or as a template."""

from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Bools, Ints


class Repeats(NamedTuple):
    """By review."""

    is_copy: Bools
    is_dropped: Bools  # a copy, and too long to have repeated by chance


def _order_of_repeats(keys: Ints, *tie_breaks: Ints) -> Ints:
    """The rows whose key is not unique, sorted. They are few, and sorting by several columns is slow."""
    order = np.argsort(keys)
    is_equal = np.diff(keys[order]) == 0
    rows = np.union1d(order[1:][is_equal], order[:-1][is_equal])
    return rows[np.lexsort([column[rows] for column in (*reversed(tie_breaks), keys)])]


def find_repeats(keys: Ints, variants: Ints, words: Array, least_words: int) -> Repeats:
    """Of the reviews that share a key, the least variant is the original, so their order does not matter."""
    order = _order_of_repeats(keys, variants)
    is_copy = np.zeros(len(keys), bool)
    is_copy[order[1:]] = keys[order[1:]] == keys[order[:-1]]
    return Repeats(is_copy, is_copy & (words >= least_words))


def find_templated(outlines: Ints, fingerprints: Ints, variants: Ints, least_reviews: int) -> Bools:
    """Where enough different reviews share an outline, all but the one of least fingerprint and variant."""
    order = _order_of_repeats(outlines, fingerprints, variants)
    is_first, is_different = np.ones((2, len(order)), bool)
    is_first[1:] = np.diff(outlines[order]) != 0
    is_different[1:] = is_first[1:] | (np.diff(fingerprints[order]) != 0)
    groups = np.cumsum(is_first) - 1
    is_templated = np.zeros(len(outlines), bool)
    is_templated[order] = ~is_first & (np.bincount(groups[is_different])[groups] >= least_reviews)
    return is_templated
