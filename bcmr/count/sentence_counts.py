"""Stage 4. In: one partition's sentences. Out: its tree of sentence patterns, sorted by group and key.

The words that the tree uses go to their word range, to be spelled; the tree goes to the next destination.
"""

from typing import Any, NamedTuple

import numpy as np

from bcmr.count import cube
from bcmr.count.partition import phrase_vocabulary
from bcmr.engine.budget import MEGABYTE
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Frame, Inbox, Shard, ShardWriter
from bcmr.patterns.method import Counting
from bcmr.patterns.sentences import NODE, lengths_of
from bcmr.patterns.significance import least_unanimous, signs
from bcmr.runtime.arrays import Array, Floats, Ints, offsets_of, owners_of, take_rows
from bcmr.runtime.hashing import Numbering, first_positions, group_by, mix, range_of
from bcmr.runtime.ragged import kept_rows

_BYTES_PER_ROW, _BYTES_PER_WORD, _BYTES_PER_RARE_WORD = 130, 8, 70
_FIXED_BYTES = 60 * MEGABYTE


class Job(NamedTuple):
    frequent: Shard
    word_ranges: int
    base_rates: Floats  # by sentence length
    settings: Counting
    memory: int


def _collect(inbox: Inbox, job: Job) -> tuple[cube.Rows, Ints] | int:
    """The different sentences and their signatures; or, past the task's memory, an estimate of the bytes needed."""
    vocabulary = phrase_vocabulary(job.frequent)
    distinct, rare = Numbering(), Numbering()
    counts = np.zeros(0, np.int64)
    signatures, lengths, words = [], [], []
    for done, frame in enumerate(inbox.frames(), 1):
        known = distinct.count
        numbers = distinct.add(frame["keys"].copy())
        if 2 * distinct.count > len(counts):
            counts = np.pad(counts, (0, 3 * distinct.count - len(counts)))
        np.add.at(counts, 2 * numbers + frame["classes"], 1)
        ids = frame["ids"].astype(np.int32)
        ids[ids == 0] = len(vocabulary) + 1 + rare.add(frame["rare"].copy())
        is_new = np.zeros(len(numbers), bool)
        is_new[first_positions(numbers, distinct.count, known)] = True
        signatures.append(frame["signatures"][is_new])
        lengths.append(frame["ids_lengths"][is_new])
        words.append(kept_rows(ids, frame["ids_lengths"], is_new, np.int32))
        needed = (
            _BYTES_PER_ROW * distinct.count + _BYTES_PER_WORD * sum(map(len, words)) + _BYTES_PER_RARE_WORD * rare.count
        )
        if needed + _FIXED_BYTES > job.memory:
            return needed * len(inbox.ranges) // done + _FIXED_BYTES
    hashes = np.concatenate([[0], vocabulary, rare.keys])
    return cube.Rows(
        offsets_of(np.concatenate(lengths)), np.concatenate(words), counts, distinct.keys, hashes
    ), np.concatenate(signatures)


def _viable_groups(rows: cube.Rows, row_signatures: Ints, job: Job) -> tuple[cube.Groups, Ints]:
    """The groups that could hold a significant pattern, in key order, and their signatures."""
    numbering = Numbering()
    numbers = numbering.add(mix(row_signatures))
    signatures = row_signatures[first_positions(numbers, numbering.count)]
    least = np.array(
        [[least_unanimous(rate, job.settings.alpha) for rate in (1 - base, base)] for base in job.base_rates]
    )
    least = least[lengths_of(signatures)]
    totals = np.stack(
        [np.bincount(numbers, rows.counts[side : 2 * len(numbers) : 2], numbering.count) for side in (0, 1)], axis=1
    )
    viable = np.flatnonzero((totals >= least).any(axis=1))
    viable = viable[np.argsort(numbering.keys[viable])]
    ranks = np.full(numbering.count, len(viable))
    ranks[viable] = np.arange(len(viable))
    order, offsets = group_by(ranks[numbers], len(viable) + 1)
    offsets = offsets[:-1]
    cells = np.diff(offsets) * np.diff(rows.offsets)[order[offsets[:-1]]]
    budgets = np.minimum(job.settings.node_budget + cells, cube.MAX_GROUP_NODES)
    least_negative, least_positive = least[viable].T.copy()
    supports = np.ones(len(viable), np.int64)
    groups = cube.Groups(
        numbering.keys[viable], offsets, order.astype(np.int32), least_negative, least_positive, budgets, supports
    )
    return groups, signatures[viable]


def _kept_with_ancestors(nodes: Array, node_signs: Ints) -> Ints:
    is_needed = np.zeros(len(nodes), bool)
    reached = np.flatnonzero(node_signs)
    while len(reached):
        is_needed[reached] = True
        parents = nodes[reached, cube.PARENT]
        reached = parents[(parents >= 0) & ~is_needed[parents]]
    needed = np.flatnonzero(is_needed)
    by_key = needed[np.argsort(nodes[needed, cube.KEY])]
    groups = nodes[by_key, cube.GROUP]
    return by_key[group_by(groups, groups.max(initial=0) + 1)[0]]


def _stored_words(nodes: Array, rows: cube.Rows) -> tuple[Ints, Ints]:
    """The words of the rows that stand for nodes, and where each node's begin.

    A word that no pattern uses is blanked, so that nothing else of a review is stored.
    """
    chosen, first, which = np.unique(nodes[:, cube.ROW], return_index=True, return_inverse=True)
    used = np.zeros(len(chosen), np.int64)
    np.bitwise_or.at(used, which, nodes[:, cube.FIXED] | nodes[:, cube.FREE])
    order = np.argsort(first)  # row numbers depend on the corpus's order, and nodes do not
    words, lengths = take_rows(rows.words, rows.offsets, chosen[order])
    offsets = offsets_of(lengths)
    owners = owners_of(offsets)
    positions = np.arange(len(words)) - offsets[owners]
    is_used = used[order][owners] >> positions & 1
    starts = offsets[np.argsort(order)]
    return rows.word_hashes[words] * is_used, starts[which]


def _tree_frame(nodes: Array, rows: cube.Rows, signatures: Ints, job: Job) -> Frame:
    lengths = lengths_of(signatures[nodes[:, cube.GROUP]])
    node_signs = signs(nodes[:, cube.NEGATIVE], nodes[:, cube.POSITIVE], job.base_rates, job.settings.alpha, lengths)
    stored = _kept_with_ancestors(nodes, node_signs)
    nodes = nodes[stored]
    words, starts = _stored_words(nodes, rows)
    fields = {
        "fixed": nodes[:, cube.FIXED],
        "free": nodes[:, cube.FREE],
        "words": starts,
        "negative": nodes[:, cube.NEGATIVE],
        "positive": nodes[:, cube.POSITIVE],
        "sign": node_signs[stored],
    }
    groups, sizes = np.unique(nodes[:, cube.GROUP], return_counts=True)
    return {
        "group_signatures": signatures[groups],
        "group_sizes": sizes,
        "node_keys": nodes[:, cube.KEY],
        "nodes": np.column_stack([fields[name] for name in NODE.names or ()]),
        "node_words": words,
    }


def count_sentences(writer: ShardWriter, inbox: Inbox, job: Job) -> dict[str, Any]:
    collected = _collect(inbox, job)
    if isinstance(collected, int):
        return {"needs": collected}
    rows, row_signatures = collected
    groups, signatures = _viable_groups(rows, row_signatures, job)
    scratch = cube.scratch_for(rows, groups)
    buffer = np.empty(cube.NODE_WIDTH * (int(groups.node_budgets.max(initial=0)) + job.settings.node_budget), np.int64)
    group = 0
    while True:
        checkpoint()
        group, count = cube.count_groups(rows, groups, group, scratch, buffer)
        frame = _tree_frame(buffer.reshape(-1, cube.NODE_WIDTH)[:count], rows, signatures, job)
        writer.send(job.word_ranges, **frame)
        words = np.setdiff1d(frame["node_words"], [0])
        writer.route(range_of(words, job.word_ranges), job.word_ranges, hashes=words)
        if group == len(groups.keys):
            break
    thinned = np.flatnonzero(groups.supports > 1)
    # Too many to count: this takes the patterns of different sentences to be different, as nearly all are.
    seen = float((2.0 ** np.diff(rows.offsets) - 1).sum())
    return {"seen": seen, "thinned": np.column_stack([signatures[thinned], groups.supports[thinned]]).tolist()}
