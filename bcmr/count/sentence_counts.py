"""Stage 4. In: one partition's sentences. Out: its tree of sentence patterns, sorted by group and key."""

from typing import NamedTuple

import numpy as np

from bcmr.count import cube
from bcmr.count.lexicon import words_by_id
from bcmr.engine.budget import MEGABYTE
from bcmr.engine.scheduler import checkpoint
from bcmr.engine.shards import Frame, Inbox, Shard, ShardWriter
from bcmr.patterns.method import Counting
from bcmr.patterns.sentences import NODE, lengths_of
from bcmr.patterns.significance import least_unanimous, signs
from bcmr.runtime.arrays import Array, Floats, Int32s, Ints, offsets_of, owners_of, unsigned, wide
from bcmr.runtime.hashing import Numbering, chain, first_positions, group_by, mix
from bcmr.runtime.jit import kernel
from bcmr.runtime.ragged import gather_rows

_BYTES_PER_SENTENCE, _BYTES_PER_WORD = 130, 8
_FIXED_BYTES = 60 * MEGABYTE


class Job(NamedTuple):
    lexicon: Shard
    base_rates: Floats  # by sentence length
    settings: Counting
    memory: int


class TreeFacts(NamedTuple):
    seen: float  # an estimate of the number of different patterns
    thinned: list[list[int]]  # the signature and the least support of each group that was over its budget
    needs: int = 0  # bytes, if the partition did not fit and nothing was counted


@kernel
def _hash_sentences(signatures: Ints, ids: Int32s, offsets: Ints, keys: Ints) -> None:
    for sentence in range(len(keys)):
        key = mix(signatures[sentence])
        for word in range(unsigned(offsets[sentence]), unsigned(offsets[sentence + 1])):
            key = chain(key, wide(ids[word]))
        keys[sentence] = mix(key)


@kernel
def _tally(numbers: Int32s, classes: Array, counts: Array) -> None:
    for sentence in range(len(numbers)):
        counts[numbers[sentence]]["negative"] += 1 - wide(classes[sentence])
        counts[numbers[sentence]]["positive"] += wide(classes[sentence])


def _collect(inbox: Inbox, job: Job) -> tuple[cube.Sentences, Ints] | int:
    """The different sentences and their signatures; or, past the task's memory, an estimate of the bytes needed."""
    distinct, counts = Numbering(), np.zeros(0, cube.COUNTS)
    signatures, lengths, words, word_count = [], [], [], 0
    for done, frame in enumerate(inbox.frames(), 1):
        ids, offsets = frame["ids"].astype(np.int32), offsets_of(frame["ids_lengths"])
        keys, known = np.empty(len(offsets) - 1, np.int64), distinct.count
        _hash_sentences(frame["signatures"], ids, offsets, keys)
        numbers = distinct.add(keys)
        if distinct.count > len(counts):
            counts = np.append(counts, np.zeros(distinct.count, cube.COUNTS))
        _tally(numbers, frame["classes"], counts)
        new = first_positions(numbers, distinct.count, known)
        signatures.append(frame["signatures"].take(new))
        lengths.append(frame["ids_lengths"].take(new))
        words.append(gather_rows(ids, offsets, new)[0])
        word_count += len(words[-1])
        needed = _BYTES_PER_SENTENCE * distinct.count + _BYTES_PER_WORD * word_count
        if needed + _FIXED_BYTES > job.memory:
            return needed * len(inbox.places) // done + _FIXED_BYTES
    offsets, hashes = offsets_of(np.concatenate(lengths)), words_by_id(job.lexicon).hashes
    sentences = cube.Sentences(offsets, np.concatenate(words), counts[: distinct.count], distinct.keys, hashes)
    return sentences, np.concatenate(signatures)


def _viable_groups(sentences: cube.Sentences, own_signatures: Ints, job: Job) -> tuple[cube.Groups, Ints]:
    """The groups that could hold a significant pattern, in key order, and their signatures."""
    numbering = Numbering(len(own_signatures) // 2)
    numbers = numbering.add(mix(own_signatures))
    signatures = own_signatures.take(first_positions(numbers, numbering.count))
    lengths, alpha = lengths_of(signatures), job.settings.alpha
    least_negative = np.array([least_unanimous(1 - rate, alpha) for rate in job.base_rates.tolist()]).take(lengths)
    least_positive = np.array([least_unanimous(rate, alpha) for rate in job.base_rates.tolist()]).take(lengths)
    negative, positive = (
        np.bincount(numbers, sentences.counts[side], len(lengths)) for side in ("negative", "positive")
    )
    viable = np.flatnonzero((negative >= least_negative) | (positive >= least_positive))
    viable = viable[np.argsort(numbering.keys[viable])]
    ranks = np.full(numbering.count, len(viable))
    ranks[viable] = np.arange(len(viable))
    order, offsets = group_by(ranks.take(numbers), len(viable) + 1)
    offsets = offsets[:-1]
    cells = np.diff(offsets) * np.diff(sentences.offsets)[order[offsets[:-1]]]
    groups = cube.Groups(
        numbering.keys[viable],
        offsets,
        order.astype(np.int32),
        least_negative[viable],
        least_positive[viable],
        node_budgets=np.minimum(job.settings.node_budget + cells, cube.MAX_GROUP_NODES),
        supports=np.ones(len(viable), np.int64),
    )
    return groups, signatures[viable]


def _kept_with_ancestors(nodes: Array, node_signs: Ints) -> Ints:
    is_needed = np.zeros(len(nodes), bool)
    reached = np.flatnonzero(node_signs)
    while len(reached):
        is_needed[reached] = True
        parents = nodes["parent"][reached]
        reached = parents[(parents >= 0) & ~is_needed[parents]]
    needed = np.flatnonzero(is_needed)
    by_key = needed[np.argsort(nodes["key"][needed])]
    groups = nodes["group"][by_key]
    return by_key[group_by(groups, groups.max(initial=0) + 1)[0]]


def _stored_words(nodes: Array, sentences: cube.Sentences) -> tuple[Ints, Ints]:
    """The words of the sentences that stand for nodes, and where each node's begin.

    A word that no pattern uses is blanked, so that nothing else of a review is stored.
    """
    chosen, first, which = np.unique(nodes["sentence"], return_index=True, return_inverse=True)
    used = np.zeros(len(chosen), np.int64)
    np.bitwise_or.at(used, which, nodes["fixed"] | nodes["free"])
    order = np.argsort(first)  # sentences' numbers depend on the corpus's order, and nodes do not
    words, offsets = gather_rows(sentences.words, sentences.offsets, chosen[order])
    owners = owners_of(offsets)
    positions = np.arange(len(words)) - offsets[owners]
    masks = used[order][owners]
    is_used = (masks >> positions) & 1
    starts = offsets[np.argsort(order)]
    return sentences.word_hashes[words] * is_used, starts[which]


def _tree_frame(nodes: Array, sentences: cube.Sentences, signatures: Ints, job: Job) -> Frame:
    lengths = lengths_of(signatures[nodes["group"]])
    node_signs = signs(nodes["negative"], nodes["positive"], job.base_rates, job.settings.alpha, lengths)
    stored = _kept_with_ancestors(nodes, node_signs)
    nodes = nodes.take(stored)
    words, starts = _stored_words(nodes, sentences)
    fields = {
        "fixed": nodes["fixed"],
        "free": nodes["free"],
        "words": starts,
        "negative": nodes["negative"],
        "positive": nodes["positive"],
        "sign": node_signs[stored],
    }
    groups, sizes = np.unique(nodes["group"], return_counts=True)
    return {
        "group_signatures": signatures[groups],
        "group_sizes": sizes,
        "node_keys": nodes["key"],
        "nodes": np.column_stack([fields[name] for name in NODE.names or ()]),
        "node_words": words,
    }


def count_sentences(writer: ShardWriter, inbox: Inbox, job: Job) -> TreeFacts:
    collected = _collect(inbox, job)
    if isinstance(collected, int):
        return TreeFacts(0, [], needs=collected)
    sentences, own_signatures = collected
    groups, signatures = _viable_groups(sentences, own_signatures, job)
    scratch = cube.scratch_for(sentences, groups)
    nodes = np.empty(int(groups.node_budgets.max(initial=0)) + job.settings.node_budget, cube.NODE)
    group = 0
    while True:
        checkpoint()
        group, count = cube.count_groups(sentences, groups, group, scratch, nodes)
        writer.send(0, **_tree_frame(nodes[:count], sentences, signatures, job))
        if group == len(groups.keys):
            break
    thinned = np.flatnonzero(groups.supports > 1)
    # Too many to count: this takes the patterns of different sentences to be different, as nearly all are.
    by_length = np.bincount(np.diff(sentences.offsets))
    seen = float((by_length * (2.0 ** np.arange(len(by_length)) - 1)).sum())
    return TreeFacts(seen, np.column_stack([signatures[thinned], groups.supports[thinned]]).tolist())
