"""A sample of the corpus, chosen by content, on which a model's last few numbers are fitted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bcmr.count.partition import sample_rows
from bcmr.count.pipeline import Counts
from bcmr.index.search import Words
from bcmr.runtime.arrays import Array, Ints, offsets_of
from bcmr.runtime.threads import map_ahead

_PIECE_WORDS = 1 << 16


class Piece(NamedTuple):
    words: Words
    review_offsets: Ints  # reviews as runs of sentences
    classes: Ints
    emphasis: Array

    @property
    def sentences(self) -> Ints:
        """Each sentence as a text of its own."""
        return np.arange(self.review_offsets[-1] + 1)


class Sample:
    def __init__(self, counts: Counts) -> None:
        rows = counts.sample.joined()
        chosen = np.unique(rows["contents"] + rows["classes"], return_index=True)[1]
        parts = [sample_rows(rows, part) for part in np.array_split(chosen, len(rows["words"]) // _PIECE_WORDS + 1)]
        self._pieces = [
            Piece(
                Words(part["words"], part["marks"], offsets_of(part["sentence_lengths"])),
                offsets_of(part["review_lengths"]),
                part["classes"],
                part["emphasis"],
            )
            for part in parts
        ]
        self._threads = counts.stages.runner.budget.workers
        self.classes: Ints = rows["classes"][chosen]
        self.scales = rows["scales"][chosen]  # of their sources, so that a fit cannot tell the class by the source
        self.sentence_classes = np.repeat(self.classes, rows["review_lengths"][chosen])

    def map(self, function: Callable[[Piece], list[Array]]) -> list[Array]:
        """Each of the function's results, joined over the pieces."""
        return list(map(np.concatenate, zip(*map_ahead(function, self._pieces, self._threads), strict=True)))
