"""Plans where each three-word window is sorted and summed, from the counts of the words.

A window goes by its head, which is its first slot. A word too common for one reducer also has
pieces: further heads, which share its pairs by their second slot and its gaps by their third.
"""

from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Ints, offsets_of

RANGE_HEAD_BITS = 16  # with a slot, that leaves a reducer's sort key 26 bits for a window's position
_LANES = 256  # few enough to be written side by side, and each small enough to be sorted in the cache


class Plan(NamedTuple):
    slots: int  # the heads from here on are pieces
    slot_bits: int
    emphasis_bits: int
    piece_starts: Ints  # by id, for the commonest words: their first piece
    lane_starts: Ints  # a map task sorts each lane of heads by itself
    range_starts: Ints  # and a reducer sums each range

    @property
    def ranges(self) -> int:
        return len(self.range_starts) - 1


def _starts(loads: Ints, parts: int, widest: int) -> Ints:
    """Cuts the heads into runs of about equal load, and none wider than `widest`."""
    before = offsets_of(loads)
    even = np.searchsorted(before, np.arange(1, parts) * (before[-1] / parts))
    starts = np.unique(np.concatenate([[0], even, [len(loads)]]))
    extra = [np.arange(starts[wide], starts[wide + 1], widest) for wide in np.flatnonzero(np.diff(starts) > widest)]
    return np.unique(np.concatenate([starts, *extra]))


def plan_heads(counts: Ints, ranges: int, piece_words: int, largest_emphasis: int) -> Plan:
    """`counts` is by id from 0, in falling order. A word with more than `piece_words` occurrences is split."""
    slots = 2 * len(counts)
    slot_bits, emphasis_bits = slots.bit_length(), largest_emphasis.bit_length()
    split = int(np.count_nonzero(counts > piece_words))
    # A piece gets two records for each occurrence, and negated words are too few to split.
    pieces = -(-2 * counts[: split + 1] // piece_words)
    loads = np.zeros(slots, np.int64)
    loads[2 * (split + 1) :: 2] = counts[split + 1 :]
    loads = np.append(loads, np.repeat(counts[: split + 1] // np.maximum(pieces, 1), pieces))
    lane_head_bits = 63 - 2 * slot_bits - 1 - emphasis_bits
    return Plan(
        slots,
        slot_bits,
        emphasis_bits,
        slots + offsets_of(pieces),
        _starts(loads, _LANES, 1 << lane_head_bits),
        _starts(loads, ranges, 1 << RANGE_HEAD_BITS),
    )
