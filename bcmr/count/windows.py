"""In: a task's sentences. Out: their three-word windows, sorted, summed and coded, for each range of heads.

A window is a word and the next two in its clause, with 0 for a missing one. The reducer derives
words, pairs and gaps from it, so a word costs one record instead of four. A record is one integer:
its head within its lane, its second and third slots, its class and its emphasis.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bcmr.count.heads import Plan
from bcmr.count.portions import Reviews
from bcmr.count.window_code import MAX_CODE_BYTES, RESTART, Code, write_window
from bcmr.engine.shards import Cut
from bcmr.runtime.arrays import Array, Int32s, Ints, offsets_of, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch
from bcmr.text.words import CLAUSE_START, NEGATED

_RECORDS_PER_SPLIT_WORD = 3


class _Records(NamedTuple):
    values: Ints
    lanes: Array  # by record
    lane_sizes: Ints
    lane_of: Array  # by head


@helper
def _append(out: _Records, count: int, head: int, second: int, third: int, amount: int, plan: Plan) -> int:
    """A head of 0 is a word without an id, and its record is overwritten."""
    lane = out.lane_of[unsigned(head)]
    slots = ((head - plan.lane_starts[lane]) << plan.slot_bits | second) << plan.slot_bits | third
    out.values[unsigned(count)], out.lanes[unsigned(count)] = slots << (plan.emphasis_bits + 1) | amount, lane
    out.lane_sizes[lane] += wide(head != 0)
    return count + wide(head != 0)  # type: ignore[no-any-return]


@kernel
def _write_records(reviews: Reviews, classes: Ints, ids: Int32s, plan: Plan, out: _Records, count: int) -> int:
    split_slots = 2 * (len(plan.piece_starts) - 2)
    for sentence in range(len(classes)):
        if not reviews.emphasis[sentence]:
            continue
        amount = classes[sentence] << plan.emphasis_bits | wide(reviews.emphasis[sentence])
        second = third = wide(0)
        for word in range(reviews.sentence_offsets[sentence + 1] - 1, reviews.sentence_offsets[sentence] - 1, -1):
            word_id, mark = wide(ids[unsigned(reviews.words[unsigned(word)])]), wide(reviews.marks[unsigned(word)])
            first = (word_id << 1 | (mark & NEGATED)) & -wide(word_id != 0)
            if first <= split_slots and first and not first & 1:
                piece = plan.piece_starts[word_id]
                pieces = plan.piece_starts[word_id + 1] - piece
                count = _append(out, count, first, 0, 0, amount, plan)
                if second:
                    count = _append(out, count, piece + (second >> 1) % pieces, second, third, amount, plan)
                if third:
                    count = _append(out, count, piece + (third >> 1) % pieces, 0, third, amount, plan)
            else:
                count = _append(out, count, first, second, third, amount, plan)
            continues = -wide((mark & CLAUSE_START) == 0)
            second, third = first & continues, second & continues
    return count


@kernel
def _deal(records: _Records, count: int, next_free: Ints, dealt: Ints) -> None:
    for record in range(count):
        lane = records.lanes[unsigned(record)]
        place = next_free[lane]
        prefetch(dealt, place + 16)
        dealt[unsigned(place)], next_free[lane] = records.values[unsigned(record)], place + 1


class _Edges(NamedTuple):
    """By range of heads: where its part of each column of the code ends."""

    controls: Ints
    data: Ints


@kernel
def _encode(records: Ints, lane_offsets: Ints, plan: Plan, code: Code, ends: _Edges) -> None:
    """Equal windows are summed, and each is written as its step from the one before."""
    emphasis_mask, ending_bits = (1 << plan.emphasis_bits) - 1, plan.slot_bits + 1
    windows = size = last_pair = last_ending = next_range = next_pair = 0
    for lane in range(len(lane_offsets) - 1):
        record, end = lane_offsets[lane], lane_offsets[lane + 1]
        first_pair = plan.lane_starts[lane] << plan.slot_bits
        while record < end:
            window, first, emphasis = records[unsigned(record)] >> plan.emphasis_bits, record, 0
            while record < end and records[unsigned(record)] >> plan.emphasis_bits == window:
                emphasis += records[unsigned(record)] & emphasis_mask
                record += 1
            pair, ending = first_pair + (window >> ending_bits), window & ((1 << ending_bits) - 1)
            if pair >= next_pair:
                while pair >= plan.range_starts[next_range] << plan.slot_bits:
                    next_range += 1
                next_pair, last_pair = plan.range_starts[next_range] << plan.slot_bits, 0
                code.controls[windows] = RESTART
                windows += 1
            step = ending - (last_ending & -wide(pair == last_pair))
            size = write_window(code, windows, size, pair - last_pair, step, record - first, emphasis)
            windows, last_pair, last_ending = windows + 1, pair, ending
            ends.controls[next_range], ends.data[next_range] = windows, size


class Windows:
    def __init__(self, plan: Plan, words: int) -> None:
        self._plan, self._count = plan, 0
        lanes = len(plan.lane_starts) - 1
        room = _RECORDS_PER_SPLIT_WORD * words + 1  # pages that are never written cost nothing
        lane_of = np.repeat(np.arange(lanes, dtype=np.uint32), np.diff(plan.lane_starts))
        self._records = _Records(
            np.empty(room, np.int64), np.empty(room, np.uint32), np.zeros(lanes, np.int64), lane_of
        )

    def add(self, reviews: Reviews, ids: Int32s) -> None:
        self._count = _write_records(reviews, reviews.sentence_classes, ids, self._plan, self._records, self._count)

    def coded(self) -> dict[str, Cut]:
        plan, offsets, records = self._plan, offsets_of(self._records.lane_sizes), np.empty(self._count, np.int64)
        _deal(self._records, self._count, offsets.copy(), records)
        del self._records
        for start, end in pairwise(np.unique(offsets).tolist()):
            records[start:end].sort()
        code = Code(np.empty(len(records) + plan.ranges, np.uint8), np.empty(MAX_CODE_BYTES * len(records), np.uint8))
        ends = _Edges(*np.zeros((2, plan.ranges + 1), np.int64))
        _encode(records, offsets, plan, code, ends)
        return {
            name: Cut(values, np.maximum.accumulate(end))
            for name, values, end in zip(Code._fields, code, ends, strict=True)
        }
