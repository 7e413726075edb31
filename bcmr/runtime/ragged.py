"""Kernels for the ragged arrays of the counting stages. NumPy's `repeat` would hold the GIL."""

import numpy as np

from bcmr.runtime.arrays import Array, Bools, Ints, offsets_of, unsigned
from bcmr.runtime.jit import kernel


@kernel
def _copy_rows(values: Array, offsets: Ints, is_kept: Bools, out: Array) -> None:
    count = row = 0
    while row < len(is_kept):
        start = offsets[row]
        while row < len(is_kept) and is_kept[row]:
            row += 1
        for step in range(offsets[row] - start):
            out[unsigned(count + step)] = values[unsigned(start + step)]
        count += offsets[row] - start
        row += 1


def kept_rows(values: Array, lengths: Array, is_kept: Bools, dtype: type) -> Array:
    """The values of some rows, as the given type."""
    offsets = offsets_of(lengths)
    out: Array = np.empty(lengths[is_kept].sum(dtype=np.int64), dtype)
    _copy_rows(values.astype(dtype), offsets, is_kept, out)
    return out


@kernel
def _fill_rows(values: Array, offsets: Ints, out: Array) -> None:
    for row in range(len(values)):
        for position in range(unsigned(offsets[row]), unsigned(offsets[row + 1])):
            out[position] = values[row]


def spread_over_rows(values: Array, offsets: Ints) -> Array:
    """Each row's value, once for each of its positions."""
    out = np.empty(offsets[-1], values.dtype)
    _fill_rows(values, offsets, out)
    return out
