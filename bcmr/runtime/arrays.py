"""Array types, and ragged arrays kept as values plus offsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Int32s = NDArray[np.int32]
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Float32s = NDArray[np.float32]

# Uncompiled, a NumPy scalar keeps its narrow type, so kernels widen each read with this.
wide: Any = np.int64
# Spares the hottest loops Numba's check for a negative index.
unsigned: Any = np.uint64


def offsets_of(lengths: Array) -> Ints:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def owners_of(offsets: Ints) -> Ints:
    """For each value of a ragged array, the number of its row."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def row_sums(values: Array, offsets: Ints) -> Ints:
    return np.diff(offsets_of(values)[offsets])


def value_positions(offsets: Ints, rows: Array) -> Ints:
    """Where the values of the given rows lie, row after row."""
    lengths = offsets[rows + 1] - offsets[rows]
    taken = offsets_of(lengths)
    return np.repeat(offsets[rows] - taken[:-1], lengths) + np.arange(taken[-1])


def take_rows(values: Array, offsets: Ints, rows: Array) -> tuple[Array, Ints]:
    """The values and the lengths of the given rows."""
    return values[value_positions(offsets, rows)], offsets[rows + 1] - offsets[rows]


def records(**columns: Array) -> Array:
    """Columns of one length as a structured array."""
    joined = np.empty(len(next(iter(columns.values()))), [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        joined[name] = column
    return joined
