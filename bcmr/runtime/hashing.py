"""64-bit hashes, ranges of them, and a table that numbers them. All are part of the model format."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bcmr.runtime.arrays import Bytes, Int32s, Ints, offsets_of, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch

CHUNK_BYTES = 7  # of a word, hashed at a time; an eighth would reach the sign bit
GOLDEN = np.int64(-7046029254386353131)
_SPREAD = np.int64(-2960836687051489901)
LOW_32 = 0xFFFFFFFF
PREFETCH_DISTANCE = 16


@helper
def mix(value: Any) -> Any:
    """Spread the bits of an int64, or an array of them. No two values give the same result."""
    value = (value ^ ((value >> 32) & LOW_32)) * _SPREAD
    value = (value ^ ((value >> 32) & LOW_32)) * _SPREAD
    return value ^ ((value >> 32) & LOW_32)


@helper
def chain(state: Any, value: Any) -> Any:
    """Add one value to the hash of a sequence."""
    state = (state ^ value) * GOLDEN
    return state ^ ((state >> 29) & 0x7FFFFFFFF)


@helper
def range_of(key: Any, ranges: int) -> Any:
    """Which of so many equal key ranges holds the key. Sorted keys give sorted ranges."""
    return (((key >> 32) + 0x80000000) * ranges) >> 32


@helper
def hash_bytes(data: Bytes, start: int, end: int) -> Any:
    state = GOLDEN
    for first in range(start, end, CHUNK_BYTES):
        chunk = wide(0)
        for position in range(first, min(first + CHUNK_BYTES, end)):
            chunk |= wide(data[position]) << 8 * (position - first)
        state = chain(state, chunk)
    return mix(state)


def hash_words(words: Sequence[str]) -> Ints:
    """What the tokeniser gives for words that are already folded."""
    encoded = [word.encode() for word in words]
    states = np.full(len(encoded), GOLDEN)
    for first in range(0, max(map(len, encoded), default=0), CHUNK_BYTES):
        chunks = np.array([int.from_bytes(word[first : first + CHUNK_BYTES], "little") for word in encoded])
        states = np.where(chunks, chain(states, chunks), states)
    return mix(states)  # type: ignore[no-any-return]


@helper
def find_sorted(keys: Ints, low: int, high: int, key: Any) -> int:
    """Binary search in keys[low:high]; -1 where the key is absent."""
    if low >= high:
        return -1
    size = high - low
    while size > 1:  # a mask stands in for the branch, which could not be predicted
        half = size >> 1
        low += half & -wide(keys[unsigned(low + half)] <= key)
        size -= half
    return low if keys[unsigned(low)] == key else -1


@helper
def range_start(directory: Int32s, key: Any) -> int:
    return wide(directory[unsigned(range_of(key, len(directory) - 1))])  # type: ignore[no-any-return]


@helper
def find_key(keys: Ints, directory: Int32s, key: Any) -> int:
    """Binary search within the small key range that the directory points to."""
    return find_from(keys, directory, range_start(directory, key), key)


@helper
def find_from(keys: Ints, directory: Int32s, low: int, key: Any) -> int:
    """The same, given where the key's range starts."""
    if low + 3 >= len(keys) or keys[unsigned(low + 3)] < key:
        return find_sorted(keys, low, wide(directory[range_of(key, len(directory) - 1) + 1]), key)
    # Nearly every range is this small, and counting costs less than a search's mispredicted branches.
    low += wide(keys[unsigned(low)] < key) + wide(keys[unsigned(low + 1)] < key) + wide(keys[unsigned(low + 2)] < key)
    return low | -wide(keys[unsigned(low)] != key)  # type: ignore[no-any-return]


@kernel
def _number_keys(keys: Ints, slots: Int32s, distinct: Ints, numbers: Int32s, done: int, count: int) -> tuple[int, int]:
    mask = len(slots) - 1
    for position in range(done, len(keys)):
        prefetch(slots, keys[unsigned(min(position + PREFETCH_DISTANCE, len(keys) - 1))] & mask)
        key = keys[unsigned(position)]
        slot = key & mask
        number = wide(slots[unsigned(slot)])
        while number and distinct[unsigned(number - 1)] != key:
            slot = (slot + 1) & mask
            number = wide(slots[unsigned(slot)])
        if not number:
            if count == len(distinct):
                return position, count
            distinct[count] = key
            count += 1
            slots[slot] = number = count
        numbers[unsigned(position)] = number - 1
    return len(keys), count


class Numbering:
    """Gives well-mixed keys the numbers 0, 1, 2... in order of first appearance."""

    def __init__(self, capacity: int = 1 << 12) -> None:
        self._allocate(capacity)

    def _allocate(self, capacity: int) -> None:
        self._slots = np.zeros(2 << int(capacity).bit_length(), np.int32)
        self._distinct = np.empty(len(self._slots) // 2, np.int64)
        self.count = 0

    @property
    def keys(self) -> Ints:
        return self._distinct[: self.count]

    def add(self, keys: Ints) -> Int32s:
        numbers = np.empty(len(keys), np.int32)
        done = 0
        while True:
            done, self.count = _number_keys(keys, self._slots, self._distinct, numbers, done, self.count)
            if done == len(keys):
                return numbers
            known = self.keys
            self._allocate(len(known))
            self.add(known)


@kernel
def _find_firsts(numbers: Int32s, known: int, first: Ints) -> None:
    found = 0
    for position in range(len(numbers)):
        if numbers[position] == known + found:
            first[found] = position
            found += 1


def first_positions(numbers: Int32s, count: int, known: int = 0) -> Ints:
    """Where each of the numbers from `known` up to `count`, just given out by a Numbering, first appears."""
    first = np.empty(count - known, np.int64)
    _find_firsts(numbers, known, first)
    return first


@kernel
def _scatter(buckets: Ints, next_free: Ints, order: Ints) -> None:
    for position in range(len(buckets)):
        order[next_free[buckets[position]]] = position
        next_free[buckets[position]] += 1


def group_by(buckets: Ints, count: int) -> tuple[Ints, Ints]:
    """A stable counting sort: the order that groups equal buckets, and each bucket's offset in it."""
    offsets = offsets_of(np.bincount(buckets, minlength=count))
    order = np.empty(len(buckets), np.int64)
    _scatter(buckets, offsets.copy(), order)
    return order, offsets
