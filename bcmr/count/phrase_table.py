"""Counts phrases in a hash table of fixed size, with a section for each key range.

A section that fills up is written out as a frame and emptied, so memory never grows.
"""

from typing import NamedTuple

import numpy as np

from bcmr.arrays import Array, Ints, wide
from bcmr.count.shards import Frame, ShardWriter
from bcmr.hashing import range_of
from bcmr.jit import kernel, prefetch
from bcmr.patterns.phrases import SHAPES

# A value is a count above a sum of emphasis. A task's words are too few to overflow either.
COUNT_SHIFT = 36
ONE = 1 << COUNT_SHIFT
_LOOK_AHEAD = 48


class _Table(NamedTuple):
    cells: Ints  # key, value, key, value...; the key's lowest bit is the class
    filled: Ints  # by section


@kernel
def _add(table: _Table, keys: Ints, amounts: Array, done: int) -> tuple[int, int]:
    """`amounts` has each word's emphasis above its class. Stops to name a section that is full."""
    sections, slots = len(table.filled), len(table.cells) // 2
    size = slots // sections
    for position in range(done, len(keys)):
        if position + _LOOK_AHEAD < len(keys):
            prefetch(table.cells, 2 * range_of(keys[position + _LOOK_AHEAD], slots))
        if not keys[position]:
            continue
        amount = wide(amounts[position // SHAPES])
        key = keys[position] | (amount & 1)
        slot = range_of(key, slots)
        section = range_of(key, sections)
        while table.cells[2 * slot] != key and table.cells[2 * slot] != 0:
            slot += 1
            if slot == (section + 1) * size:
                slot -= size
        table.filled[section] += table.cells[2 * slot] == 0
        table.cells[2 * slot] = key
        table.cells[2 * slot + 1] += ONE + (amount >> 1)
        if 4 * table.filled[section] > 3 * size:
            return position + 1, section
    return len(keys), -1


class _Drained(NamedTuple):
    single_keys: Ints  # most phrases occur once, and need no count
    single_emphasis: Array
    repeated_keys: Ints
    repeated_values: Ints


@kernel
def _drain(cells: Ints, out: _Drained) -> tuple[int, int]:
    singles = repeats = 0
    for slot in range(len(cells) // 2):
        key, value = cells[2 * slot], cells[2 * slot + 1]
        # Write both ways and advance one: a branch here could not be predicted.
        out.single_keys[singles], out.single_emphasis[singles] = key, value & 0xFFFF
        out.repeated_keys[repeats], out.repeated_values[repeats] = key, value
        singles += (value >> COUNT_SHIFT) == 1
        repeats += (value >> COUNT_SHIFT) > 1
        cells[2 * slot] = cells[2 * slot + 1] = 0
    return singles, repeats


class PhraseTable:
    def __init__(self, writer: ShardWriter, ranges: int, slots: int) -> None:
        self._writer, self._size = writer, max(slots // ranges, 8)
        self._table = _Table(np.zeros(2 * ranges * self._size, np.int64), np.zeros(ranges, np.int64))
        self._out = _Drained(*(np.empty(self._size, kind) for kind in (np.int64, np.uint16, np.int64, np.int64)))

    def add(self, keys: Ints, amounts: Array) -> None:
        done, full = _add(self._table, keys, amounts, 0)
        while full >= 0:
            self._send(full)
            done, full = _add(self._table, keys, amounts, done)

    def finish(self) -> None:
        for section in range(len(self._table.filled)):
            self._send(section)

    def _send(self, section: int) -> None:
        singles, repeats = _drain(
            self._table.cells[2 * section * self._size : 2 * (section + 1) * self._size], self._out
        )
        self._table.filled[section] = 0
        sizes = (singles, singles, repeats, repeats)
        self._writer.send(
            section,
            **{name: array[:size] for name, array, size in zip(_Drained._fields, self._out, sizes, strict=True)},
        )


def entries_of(frame: Frame) -> list[tuple[Ints, Ints]]:
    """A frame's keys and values, in two runs."""
    return [
        (frame["single_keys"], frame["single_emphasis"].astype(np.int64) | ONE),
        (frame["repeated_keys"], frame["repeated_values"].copy()),
    ]
