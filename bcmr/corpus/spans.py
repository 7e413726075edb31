"""Stretches of a block's bytes, and the loops over them that the CSV and JSON kernels share."""

from typing import Any, NamedTuple

import numpy as np

from bcmr.runtime import jit
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, unsigned, wide
from bcmr.runtime.jit import helper
from bcmr.runtime.machine import load_eight

LINE_FEED, RETURN, SPACE, QUOTE, BACKSLASH = b'\n\r "\\'
_LOW_BITS = 0x0101010101010101
_HIGH_BITS = -0x7F7F7F7F7F7F7F80  # 0x80 in every byte


class Spans(NamedTuple):
    starts: Int32s
    ends: Int32s

    @classmethod
    def empty(cls, count: int) -> "Spans":
        return cls(np.empty(count, np.int32), np.empty(count, np.int32))

    def first(self, count: int) -> "Spans":
        """A copy, so that the room that was not used is freed."""
        return Spans(self.starts[:count].copy(), self.ends[:count].copy())

    def take(self, positions: Array) -> "Spans":
        return Spans(self.starts[positions], self.ends[positions])

    def room(self) -> tuple[Bytes, Ints]:
        """The data and offsets for a copy of them."""
        return np.empty(int((self.ends - self.starts).sum()), np.uint8), np.zeros(len(self.starts) + 1, np.int64)


def for_kernels(block: bytes | memoryview) -> Bytes:
    """Cutting text up costs a small part of what tokenising it does, so a small file compiles nothing."""
    jit.expect(len(block) // 10)
    return np.frombuffer(block, np.uint8)


@helper
def _holds(word: Any, byte: int) -> Any:
    others = word ^ (wide(byte) * _LOW_BITS)
    return (others - _LOW_BITS) & ~others & _HIGH_BITS


@helper
def find(data: Bytes, position: int, stop: int, first: int, second: int, third: int) -> int:
    """Where one of three bytes next stands, or `stop`."""
    while position + 8 <= stop:
        word = load_eight(data, position)
        if _holds(word, first) | _holds(word, second) | _holds(word, third):
            break
        position += 8
    while position < stop:
        byte = data[unsigned(position)]
        if byte == first or byte == second or byte == third:
            return position
        position += 1
    return stop


@helper
def copy_bytes(data: Bytes, start: int, stop: int, out: Bytes, size: int) -> int:
    """Append to the first `size` bytes of `out`, and give its new size."""
    for step in range(stop - start):
        out[unsigned(size + step)] = data[unsigned(start + step)]
    return size + stop - start
