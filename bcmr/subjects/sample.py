"""A sample of a file's reviews that depends on their text alone, and not on their order."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from bcmr.corpus.source import Batch, Source
from bcmr.corpus.table import number_column
from bcmr.runtime import jit
from bcmr.runtime.arrays import Ints
from bcmr.runtime.hashing import hash_bytes, mix
from bcmr.runtime.jit import kernel
from bcmr.text.texts import Texts, from_arrow, from_strings, to_arrow

LONGEST_REVIEW = 200_000  # in bytes; a longer one would crowd out the others
_HASHED_BYTES = 70
_ROW_BYTES = 20  # what a review costs beside its text


class Sample(NamedTuple):
    """In a random order, so that its start is a sample too."""

    texts: Texts
    rows: Ints  # positions among the file's rows
    ranks: Ints

    def take(self, chosen: Ints) -> "Sample":
        return Sample(
            from_arrow(to_arrow(self.texts).take(number_column(chosen))), self.rows[chosen], self.ranks[chosen]
        )


@kernel
def _rank(texts: Texts, ranks: Ints) -> None:
    for text in range(len(ranks)):
        start, end = texts.offsets[text], texts.offsets[text + 1]
        ranks[text] = mix(hash_bytes(texts.data, start, min(end, start + _HASHED_BYTES)) + end - start)


def _ranks_of(batch: Batch) -> Ints:
    ranks = np.empty(batch.texts.size, np.int64)
    jit.expect(len(batch.texts.data))
    _rank(batch.texts, ranks)
    return ranks


def _lowest(parts: list[Sample], size: int) -> Sample:
    """Those that rank lowest and fit the size."""
    texts = from_arrow(pa.chunked_array([to_arrow(part.texts) for part in parts]))
    joined = Sample(
        texts, np.concatenate([part.rows for part in parts]), np.concatenate([part.ranks for part in parts])
    )
    order = np.argsort(joined.ranks, kind="stable")
    fits = np.cumsum(np.diff(texts.offsets)[order] + _ROW_BYTES) <= size
    return joined.take(order[fits])


def sample_reviews(source: Source, size: int) -> Sample:
    """Of about so many bytes."""
    parts = [Sample(from_strings([]), *np.zeros((2, 0), np.int64))]
    limit, done = np.iinfo(np.int64).max, 0
    for batch, ranks in source.map(_ranks_of):
        lengths = np.diff(batch.texts.offsets)
        is_wanted = (ranks <= limit) & (lengths > 0) & (lengths <= min(LONGEST_REVIEW, size - _ROW_BYTES))
        is_wanted[list(batch.rows.problems)] = False
        parts.append(Sample(batch.texts, done + np.arange(len(ranks)), ranks).take(np.flatnonzero(is_wanted)))
        done += len(ranks)
        if sum(part.texts.offsets[-1] for part in parts) > 2 * size:
            parts = [_lowest(parts, size)]
            limit = int(parts[0].ranks[-1])
    return _lowest(parts, size)
