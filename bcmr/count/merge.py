"""Stage 5. In: every task's phrase counts for one key range. Out: the raw counts of its words and frequent phrases."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bcmr.count.partition import phrase_vocabulary
from bcmr.count.phrase_table import COUNT_SHIFT, ONE
from bcmr.count.survey import ALL_WORDS
from bcmr.engine import shards
from bcmr.engine.shards import Inbox, Shard, ShardWriter
from bcmr.patterns.phrases import PhraseCounts, unpack
from bcmr.patterns.vocabulary import word_ids
from bcmr.runtime.arrays import Array, Bytes, Int32s, Ints, take_rows, unsigned, wide
from bcmr.runtime.hashing import Numbering, first_positions, mix, range_of
from bcmr.runtime.jit import helper, kernel

Step = Callable[[ShardWriter, PhraseCounts], dict[str, Any]]
_COUNT_WIDTH = 4  # the columns of PhraseCounts after its keys


class _Sketch(NamedTuple):
    """Few cells, each at least the count of any key in it."""

    cells: Bytes
    ranges: int


@helper
def _cell_of(key: int, sketch: _Sketch) -> Any:
    """By the key's place within its range. Frames come bucket by bucket, so they sweep the cells in order."""
    return unsigned(range_of((key | 1) * sketch.ranges, len(sketch.cells)))


@kernel
def _add_to_sketch(single_keys: Ints, keys: Ints, values: Ints, sketch: _Sketch) -> None:
    for position in range(len(single_keys)):
        cell = _cell_of(single_keys[position], sketch)
        sketch.cells[cell] = min(wide(sketch.cells[cell]) + 1, 255)
    for position in range(len(keys)):
        cell = _cell_of(keys[position], sketch)
        sketch.cells[cell] = min(wide(sketch.cells[cell]) + (values[position] >> COUNT_SHIFT), 255)


class _Survivors(NamedTuple):
    keys: Ints
    mixed: Ints  # a hash of the key without its class
    values: Ints


@kernel
def _sift(keys: Ints, values: Array, base: int, sketch: _Sketch, least: int, out: _Survivors, count: int) -> int:
    """Append the entries that may be frequent enough, each value plus `base`."""
    for position in range(len(keys)):
        key, at = keys[position], unsigned(count)
        out.keys[at], out.mixed[at], out.values[at] = key, mix(key | 1), wide(values[position]) + base
        count += sketch.cells[_cell_of(key, sketch)] >= least
    return count


def _survivors(frame: shards.Frame, sketch: _Sketch, least: int) -> _Survivors:
    out = _Survivors(*np.empty((3, sum(len(frame[name]) for name in frame if name.endswith("keys"))), np.int64))
    count = _sift(frame["single_keys"], frame["single_emphasis"], ONE, sketch, least, out, 0)
    count = _sift(frame["repeated_keys"], frame["repeated_values"], 0, sketch, least, out, count)
    if "word_keys" in frame:
        count = _sift(frame["word_keys"], frame["word_values"], 0, sketch, 0, out, count)
    return _Survivors(*(column[:count] for column in out))


@kernel
def _accumulate(numbers: Int32s, keys: Ints, values: Ints, counts: Ints) -> None:
    for position in range(len(numbers)):
        cell = _COUNT_WIDTH * wide(numbers[position]) + (keys[position] & 1)
        counts[unsigned(cell)] += values[position] >> COUNT_SHIFT
        counts[unsigned(cell + 2)] += values[position] & (ONE - 1)


def _sum(frames: list[shards.Frame], min_count: int, ranges: int) -> tuple[Ints, Ints]:
    """Most phrases are too rare to keep. A sketch finds nearly all of those without a table of them."""
    entries = sum(len(frame["single_keys"]) + len(frame["repeated_keys"]) for frame in frames)
    sketch = _Sketch(np.zeros(2 * entries + 1, np.uint8), ranges)
    for frame in frames:
        _add_to_sketch(frame["single_keys"], frame["repeated_keys"], frame["repeated_values"], sketch)
    numbering = Numbering(entries // 8)
    counts, found = np.zeros(_COUNT_WIDTH * (entries // 8), np.int64), []
    for frame in frames:
        keys, mixed, values = _survivors(frame, sketch, min_count)
        known = numbering.count
        numbers = numbering.add(mixed)
        found.append(keys[first_positions(numbers, numbering.count, known)] & ~1)
        if _COUNT_WIDTH * numbering.count > len(counts):
            counts = np.pad(counts, (0, 2 * _COUNT_WIDTH * numbering.count - len(counts)))
        _accumulate(numbers, keys, values, counts)
    return np.concatenate(found), counts.reshape(-1, _COUNT_WIDTH)[: numbering.count]


class Job(NamedTuple):
    ranges: int
    min_count: int
    count_distinct: bool


def merge_phrases(writer: ShardWriter, inbox: Inbox, job: Job, step: Step) -> dict[str, Any]:
    """The next step runs in this task, so that the many counts that it discards are never written."""
    frames = list(inbox.frames())
    keys, columns = _sum(frames, job.min_count, job.ranges)
    counts = PhraseCounts(keys, *columns.T)
    _, second, third = unpack(keys)
    is_wanted = (counts.negative + counts.positive >= job.min_count) | ((second | third) == 0)
    facts = step(writer, counts.take(np.flatnonzero(is_wanted)))
    if job.count_distinct:
        seen = np.sort(np.concatenate([frame[name] for frame in frames for name in frame if name.endswith("keys")]) | 1)
        facts["distinct"] = len(seen) - int(np.count_nonzero(seen[1:] == seen[:-1]))
    return facts


def spell_words(writer: ShardWriter, word_range: Shard, tree_words: Inbox, frequent: Shard) -> None:
    """The spellings, in one range of hashes, of the words that any pattern uses."""
    words = shards.frame_of(word_range, ALL_WORDS)
    is_used = word_ids(phrase_vocabulary(frequent), words["hashes"]) > 0
    for frame in tree_words.frames():
        is_used[np.searchsorted(words["hashes"], frame["hashes"])] = True
    spellings, lengths = take_rows(*shards.ragged_column(words, "spellings"), np.flatnonzero(is_used))
    writer.send(0, hashes=words["hashes"][is_used], spellings=spellings, lengths=lengths)
