"""Combines a task's phrase counts before they are written.

One large hash table would miss the processor's cache on nearly every phrase. So occurrences are
first dealt into many small buckets by key, and each bucket is then summed within the cache. A
phrase may be written more than once; the merge adds the pieces.
"""

from typing import NamedTuple

import numpy as np

from bcmr.engine.shards import Frame, ShardWriter
from bcmr.patterns.phrases import SHAPES, pack, unpack
from bcmr.runtime.arrays import Array, Ints, unsigned, wide
from bcmr.runtime.hashing import group_by, range_of
from bcmr.runtime.jit import kernel
from bcmr.runtime.machine import prefetch

# A value is a count above a sum of emphasis. A task's words are too few to overflow either.
COUNT_SHIFT = 36
ONE = 1 << COUNT_SHIFT
_ROOM_PER_WORD = 3.2
_BUCKET_ROOM = 1 << 15
_SLOTS = 1 << 17


class _Buckets(NamedTuple):
    keys: Ints  # a section for each bucket; a key's lowest bit is its class
    emphasis: Array
    filled: Ints
    word_values: Ints  # single words need no hashing: by slot and class


@kernel
def _deal(buckets: _Buckets, keys: Ints, amounts: Array, done: int) -> tuple[int, bool]:
    """`amounts` has each word's emphasis above its class. Stops, with True, when a bucket is nearly full."""
    pending, emphasis, filled, word_values = buckets
    room = len(pending) // len(filled)
    for word in range(done, len(amounts)):
        amount = wide(amounts[unsigned(word)])
        word_values[unsigned(2 * unpack(keys[unsigned(SHAPES * word)])[0] + (amount & 1))] += ONE + (amount >> 1)
        fullest = 0
        for shape in range(1, SHAPES):
            key = keys[unsigned(SHAPES * word + shape)]
            bucket = range_of(key, len(filled))
            count = filled[unsigned(bucket)]
            entry = bucket * room + count
            prefetch(pending, entry + 16)
            pending[unsigned(entry)], emphasis[unsigned(entry)] = key | (amount & 1), amount >> 1
            filled[unsigned(bucket)] = count + wide(key != 0)
            fullest = max(fullest, count)
        if fullest + SHAPES >= room:
            return word + 1, True
    return len(amounts), False


class _Sums(NamedTuple):
    slots: Array  # the last position in `keys` that hashed here; a stale one is harmless
    keys: Ints
    values: Ints


class _Entries(NamedTuple):
    single_keys: Ints  # most phrases occur once, and need no count
    single_emphasis: Array
    repeated_keys: Ints
    repeated_values: Ints


@kernel
def _combine(buckets: _Buckets, first: int, last: int, sums: _Sums, out: _Entries) -> tuple[int, int]:
    """Empty some buckets into `out`. There is no probing and no branch, since neither could be predicted."""
    room = len(buckets.keys) // len(buckets.filled)
    singles = repeats = 0
    for bucket in range(first, last):
        count = 0
        for entry in range(unsigned(bucket * room), unsigned(bucket * room + buckets.filled[bucket])):
            key = buckets.keys[entry]
            slot = unsigned(((key >> 31) ^ key) & (_SLOTS - 1))
            known = wide(sums.slots[slot])
            is_known = -wide((known < count) & (sums.keys[unsigned(known)] == key))
            place = unsigned((known & is_known) | (count & ~is_known))
            sums.slots[slot], sums.keys[place] = place, key
            sums.values[place] = (sums.values[place] & is_known) + ONE + wide(buckets.emphasis[entry])
            count += 1 + is_known
        buckets.filled[bucket] = 0
        for known in range(count):
            key, value = sums.keys[known], sums.values[known]
            out.single_keys[unsigned(singles)], out.single_emphasis[unsigned(singles)] = key, value & 0xFFFF
            out.repeated_keys[unsigned(repeats)], out.repeated_values[unsigned(repeats)] = key, value
            singles += value < 2 * ONE
            repeats += value >= 2 * ONE
    return singles, repeats


class PhraseTable:
    def __init__(self, writer: ShardWriter, ranges: int, words: int, vocabulary: int) -> None:
        range_room = int(_ROOM_PER_WORD * words / ranges) + 4 * SHAPES
        self._writer, self._ranges, self._per_range = writer, ranges, -(-range_room // _BUCKET_ROOM)
        self._room = room = range_room // self._per_range
        count = ranges * self._per_range
        filled, word_values = np.zeros(count, np.int64), np.zeros(4 * (vocabulary + 1), np.int64)
        self._buckets = _Buckets(
            np.empty(count * room, np.int64), np.empty(count * room, np.uint16), filled, word_values
        )
        self._sums = _Sums(np.zeros(_SLOTS, np.uint16), np.zeros(room, np.int64), np.zeros(room, np.int64))
        keys, more_keys, values = np.empty((3, range_room + 1), np.int64)
        self._out = _Entries(keys, np.empty(range_room + 1, np.uint16), more_keys, values)

    def add(self, keys: Ints, amounts: Array) -> None:
        done, is_full = _deal(self._buckets, keys, amounts, 0)
        while is_full:
            for bucket in np.flatnonzero(self._buckets.filled + SHAPES >= self._room).tolist():
                self._writer.send(bucket // self._per_range, **self._combined(bucket, bucket + 1))
            done, is_full = _deal(self._buckets, keys, amounts, done)

    def _combined(self, first: int, last: int) -> Frame:
        singles, repeats = _combine(self._buckets, first, last, self._sums, self._out)
        return {
            name: values[: singles if name.startswith("single") else repeats]
            for name, values in self._out._asdict().items()
        }

    def finish(self) -> None:
        seen = np.flatnonzero(self._buckets.word_values[2:]) + 2  # slot 0 is every word without an id
        keys, values = pack(seen >> 1, 0, 0) | (seen & 1), self._buckets.word_values[seen]
        order, edges = group_by(range_of(keys, self._ranges), self._ranges)
        for key_range in range(self._ranges):
            frame = self._combined(key_range * self._per_range, (key_range + 1) * self._per_range)
            words = order[edges[key_range] : edges[key_range + 1]]
            self._writer.send(key_range, **frame, word_keys=keys[words], word_values=values[words])
