"""Stage 5. In: every task's windows for one range of heads. Out: the raw counts of its words and frequent phrases.

Windows are sorted by head and second slot. Each run of them then sums to a pair, each head to a word,
and their third slots are tallied within a run for triples and within a head for gaps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bcmr.count.heads import RANGE_HEAD_BITS, Plan
from bcmr.count.window_code import RESTART, Code, read_window
from bcmr.engine.shards import Inbox, ShardWriter
from bcmr.patterns.phrases import SLOT_BITS, PhraseCounts, pack, unpack
from bcmr.runtime.arrays import Array, Ints, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch

Step = Callable[[ShardWriter, PhraseCounts], dict[str, Any]]
_POSITION_BITS = 63 - RANGE_HEAD_BITS - SLOT_BITS
_POSITION_MASK = (1 << _POSITION_BITS) - 1
_WINDOW = np.dtype([("ending", np.int32), ("count", np.int32), ("emphasis", np.int64)], align=True)
_TALLY = np.dtype([("count", np.int64), ("emphasis", np.int64)], align=True)
_SPARE = np.zeros(8, np.uint8)


class _Windows(NamedTuple):
    pairs: Ints  # the head within the range and the second slot, above the window's position in `rest`
    rest: Array


@kernel
def _decode(code: Code, first_pair: int, out: _Windows, count: int) -> tuple[int, int]:
    """Gives the new number of windows, and how many occurrences this code held."""
    position = pair = ending = occurrences = 0
    for control in code.controls:
        if control == RESTART:
            pair = 0
            continue
        position, pair_step, ending_step, repeats, emphasis = read_window(code.data, position, wide(control))
        pair, ending = pair + pair_step, ending_step + (ending & -wide(pair_step == 0))
        out.pairs[unsigned(count)] = (pair - first_pair) << _POSITION_BITS | count
        window = out.rest[unsigned(count)]
        window["ending"], window["count"], window["emphasis"] = ending, repeats, emphasis
        count, occurrences = count + 1, occurrences + repeats
    return count, occurrences


class _Tallies(NamedTuple):
    """By slot and class, as in a window's ending. All are zero between uses."""

    word: Array
    pair: Array
    triples: Array
    gaps: Array


@helper
def _add(tallies: Array, at: int, count: int, emphasis: int) -> None:
    tally = tallies[unsigned(at)]
    tally["count"] += count
    tally["emphasis"] += emphasis


@helper
def _take(tallies: Array, slot: int, key: int, least: int, out: PhraseCounts, found: int) -> int:
    """Empties a slot's tallies into `out`, where they stay if they reach `least`."""
    negative, positive, at = tallies[unsigned(2 * slot)], tallies[unsigned(2 * slot + 1)], unsigned(found)
    is_kept = negative["count"] + positive["count"] >= least
    if is_kept:
        out.keys[at], out.negative[at], out.positive[at] = key, negative["count"], positive["count"]
        out.negative_emphasis[at], out.positive_emphasis[at] = negative["emphasis"], positive["emphasis"]
    negative["count"] = negative["emphasis"] = positive["count"] = positive["emphasis"] = 0
    return found + wide(is_kept)  # type: ignore[no-any-return]


@helper
def _take_thirds(
    windows: Array,
    start: int,
    end: int,
    tallies: Array,
    first: int,
    second: int,
    least: int,
    out: PhraseCounts,
    found: int,
) -> int:
    _take(tallies, 0, 0, 1 << 62, out, found)  # windows with no third word
    for window in range(unsigned(start), unsigned(end)):
        third = wide(windows[window]["ending"]) >> 1
        found = _take(tallies, third, pack(first, second, third), least, out, found)
    return found


@kernel
def _put_in_order(windows: _Windows, ordered: Array) -> None:
    """Afterwards `pairs` holds no positions."""
    for place in range(len(ordered)):
        prefetch(windows.rest, windows.pairs[unsigned(min(place + 16, len(ordered) - 1))] & _POSITION_MASK)
        ordered[unsigned(place)] = windows.rest[unsigned(windows.pairs[unsigned(place)] & _POSITION_MASK)]
        windows.pairs[unsigned(place)] >>= _POSITION_BITS


@kernel
def _derive(
    sorted_windows: _Windows, first_head: int, plan: Plan, least: int, tallies: _Tallies, out: PhraseCounts
) -> int:
    pairs, windows = sorted_windows
    end = found = split_id = 0
    while end < len(pairs):
        head_start, head = end, pairs[end] >> plan.slot_bits
        first = first_head + head
        is_piece = first >= plan.slots
        if is_piece:
            while plan.piece_starts[split_id + 1] <= first:
                split_id += 1
            first = 2 * split_id
        while end < len(pairs) and pairs[unsigned(end)] >> plan.slot_bits == head:
            start, pair, count = end, pairs[unsigned(end)], 0
            second = pair & ((1 << plan.slot_bits) - 1)
            while end < len(pairs) and pairs[unsigned(end)] == pair:
                window = windows[unsigned(end)]
                count += window["count"]
                _add(tallies.word, window["ending"] & 1, window["count"], window["emphasis"])
                if not (is_piece and second):  # a piece is sent its gaps apart
                    _add(tallies.gaps, window["ending"], window["count"], window["emphasis"])
                end += 1
            if second and count >= least:
                for place in range(unsigned(start), unsigned(end)):
                    window = windows[place]
                    _add(tallies.pair, window["ending"] & 1, window["count"], window["emphasis"])
                    _add(tallies.triples, window["ending"], window["count"], window["emphasis"])
                found = _take(tallies.pair, 0, pack(first, second, 0), least, out, found)
                found = _take_thirds(windows, start, end, tallies.triples, first, second, least, out, found)
        found = _take_thirds(windows, head_start, end, tallies.gaps, first, 0, least, out, found)
        found = _take(tallies.word, 0, pack(first, 0, 0), 1, out, found) - wide(is_piece)
    return found


def _phrases(inbox: Inbox, first_head: int, plan: Plan, least: int) -> PhraseCounts:
    """Every word, and the longer phrases with at least so many occurrences."""
    codes = [Code(**frame) for frame in inbox.frames()]
    room = sum(len(code.controls) for code in codes)
    windows, count, occurrences = _Windows(np.empty(room, np.int64), np.empty(room, _WINDOW)), 0, 0
    while codes:
        controls, data = codes.pop()
        count, more = _decode(Code(controls, np.append(data, _SPARE)), first_head << plan.slot_bits, windows, count)
        occurrences += more
    pairs, ordered = windows.pairs[:count], np.empty(count, _WINDOW)
    pairs.sort()
    _put_in_order(windows._replace(pairs=pairs), ordered)
    windows = _Windows(pairs, ordered)
    tallies = _Tallies(*(np.zeros(2 * slots, _TALLY) for slots in (1, 1, plan.slots, plan.slots)))
    room = 3 * min(count, occurrences // least) + min(count, 1 << RANGE_HEAD_BITS)
    out = PhraseCounts(*(np.empty(room, np.int64) for _ in PhraseCounts._fields))
    found = _derive(windows, first_head, plan, least, tallies, out)
    return PhraseCounts(*(column[:found] for column in out))


class Job(NamedTuple):
    plan: Plan
    min_count: int
    count_distinct: bool


def merge_phrases(writer: ShardWriter, inbox: Inbox, first_head: int, job: Job, step: Step) -> dict[str, Any]:
    """The next step runs in this task, so that the many counts that it discards are never written."""
    if not job.count_distinct:
        return step(writer, _phrases(inbox, first_head, job.plan, job.min_count))
    seen = _phrases(inbox, first_head, job.plan, 1)
    _, second, third = unpack(seen.keys)
    is_wanted = (seen.negative + seen.positive >= job.min_count) | ((second | third) == 0)
    return step(writer, seen.take(np.flatnonzero(is_wanted))) | {"distinct": len(seen.keys)}
