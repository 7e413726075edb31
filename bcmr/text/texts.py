"""Many texts as one UTF-8 buffer, which is how kernels take them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bcmr.runtime.arrays import Bools, Bytes, Ints, offsets_of, take_rows
from bcmr.runtime.errors import BcmrError

MAX_TEXT_BYTES = 16 << 20


class Texts(NamedTuple):
    data: Bytes  # read-only, so that kernels are compiled for one type
    offsets: Ints

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def text(self, number: int) -> str:
        return self.span(self.offsets[number], self.offsets[number + 1])

    def span(self, start: int, end: int) -> str:
        return self.data[start:end].tobytes().decode(errors="replace")

    def are_filled(self, has_words: Bools) -> Bools:
        """Which are not blank. One with no words, such as "!!", may still not be."""
        are_filled = has_words.copy()
        unsure = np.flatnonzero(~has_words & (np.diff(self.offsets) > 0))
        are_filled[unsure] = [bool(self.text(number).strip()) for number in unsure.tolist()]
        return are_filled

    def part(self, start: int, stop: int) -> "Texts":
        return Texts(self.data, self.offsets[start : stop + 1])

    def spans(self, starts: Ints, ends: Ints) -> "Texts":
        data, lengths = take_rows(self.data, np.column_stack([starts, ends]).ravel(), 2 * np.arange(len(starts)))
        return Texts(np.frombuffer(data.tobytes(), np.uint8), offsets_of(lengths))

    def cuts(self, size: int) -> list[tuple[int, int]]:
        """Runs of texts of about so many bytes each."""
        if self.offsets[-1] - self.offsets[0] + self.size <= size:
            return [(0, self.size)] if self.size else []
        weights = self.offsets + np.arange(len(self.offsets))
        starts = np.unique(np.searchsorted(weights[:-1], np.arange(weights[0], weights[-1], size)))
        edges = [*starts[starts < self.size].tolist(), self.size]
        return list(pairwise(edges))


def encode(text: object) -> bytes:
    """A missing text (None, NaN, pandas' NA) is an empty one."""
    if isinstance(text, str):
        return text.encode(errors="replace")
    if text is None or str(text) in ("nan", "<NA>"):
        return b""
    raise BcmrError(f"Expected a text but got {type(text).__name__} {text!r:.60}. Pass strings.")


def from_strings(strings: Sequence[Any]) -> Texts:
    try:
        encoded = list(map(str.encode, strings))
    except (TypeError, UnicodeEncodeError):
        encoded = list(map(encode, strings))
    lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
    return Texts(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))


def from_arrow(column: Any) -> Texts:
    """A view of an Arrow column of any string type. A null is an empty text."""
    import pyarrow as pa

    column = column.cast(pa.large_string())
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if column.null_count:
        column = column.fill_null(to_arrow(from_strings([""]))[0])  # a Python value would import pandas
    if not len(column):
        return from_strings([])
    _, offsets, data = column.buffers()
    characters = np.frombuffer(data or b"", np.uint8)
    characters.flags.writeable = False
    return Texts(characters, np.frombuffer(offsets, np.int64, len(column) + 1, 8 * column.offset).copy())


def to_arrow(texts: Texts) -> Any:
    import pyarrow as pa

    return pa.LargeStringArray.from_buffers(texts.size, pa.py_buffer(texts.offsets), pa.py_buffer(texts.data))
