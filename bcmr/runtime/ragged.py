"""Kernels for the ragged arrays of the counting stages. NumPy's `repeat` and its indexing would hold the GIL."""

import numpy as np

from bcmr.runtime.arrays import Array, Bytes, Ints, offsets_of, unsigned
from bcmr.runtime.jit import kernel
from bcmr.runtime.machine import load_eight, store_eight


@kernel
def _copy_rows(data: Bytes, offsets: Ints, item_bytes: int, rows: Ints, out: Bytes) -> None:
    """Eight bytes at a time, into an `out` with that much to spare."""
    size = 0
    for position in range(len(rows)):
        start, end = item_bytes * offsets[unsigned(rows[position])], item_bytes * offsets[unsigned(rows[position] + 1)]
        if end + 8 <= len(data):
            for step in range(0, end - start, 8):
                store_eight(out, size + step, load_eight(data, start + step))
        else:
            for step in range(end - start):
                out[size + step] = data[start + step]
        size += end - start


def gather_rows(values: Array, offsets: Ints, rows: Ints) -> tuple[Array, Ints]:
    """The values and the offsets of the given rows."""
    taken = offsets_of(offsets[1:].take(rows) - offsets.take(rows))
    out = np.empty(taken[-1] * values.itemsize + 8, np.uint8)
    _copy_rows(np.require(values, requirements=["C", "W"]).view(np.uint8), offsets, values.itemsize, rows, out)
    return out[:-8].view(values.dtype), taken


@kernel
def _fill_rows(values: Ints, offsets: Ints, out: Ints) -> None:
    for row in range(len(values)):
        for position in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            out[position] = values[row]


def spread_over_rows(values: Ints, offsets: Ints) -> Ints:
    """Each row's value, once for each of its positions."""
    out = np.empty(offsets[-1], np.int64)
    _fill_rows(values, offsets, out)
    return out
