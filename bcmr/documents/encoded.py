"""Reviews as runs of word ids."""

from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Int32s, Ints, offsets_of, take_rows

MIN_REVIEWS = 3  # a rarer word or n-gram says little, and might say who wrote it


class Documents(NamedTuple):
    words: Int32s  # 0 is a word outside the vocabulary
    offsets: Ints
    classes: Ints

    def take(self, chosen: Ints) -> "Documents":
        words, lengths = take_rows(self.words, self.offsets, chosen)
        return Documents(words, offsets_of(lengths), self.classes[chosen])

    def without_a_stretch(self, longest_share: float, random: np.random.Generator) -> "Documents":
        lengths = np.diff(self.offsets)
        cuts = (lengths * longest_share * random.random(len(lengths))).astype(np.int64)
        starts = self.offsets[:-1] + random.integers(lengths - cuts + 1)
        edges = np.column_stack([self.offsets[:-1], starts, starts + cuts, self.offsets[1:]]).ravel()
        words, _ = take_rows(self.words, edges, np.arange(0, len(edges), 2))
        return Documents(words, offsets_of(lengths - cuts), self.classes)
