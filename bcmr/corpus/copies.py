"""Finds the reviews that repeat another."""

from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Bools, Ints


class Repeats(NamedTuple):
    """By review."""

    is_copy: Bools
    is_dropped: Bools  # a copy, and too long to have repeated by chance


def find_repeats(keys: Ints, variants: Ints, words: Array, least_words: int) -> Repeats:
    """Of the reviews that share a key, the least variant is the original, so their order does not matter."""
    order = np.lexsort((variants, keys))
    is_copy = np.zeros(len(keys), bool)
    is_copy[order[1:]] = keys[order[1:]] == keys[order[:-1]]
    return Repeats(is_copy, is_copy & (words >= least_words))
