"""Kernels that find a text's patterns in the sorted index."""

from typing import Any, NamedTuple

import numpy as np

from bcmr.patterns import sentences
from bcmr.patterns.phrases import SHAPES, write_phrase_keys
from bcmr.patterns.sentences import MAX_WORDS, NODE_WIDTH, child_key, count_bits, signature_of
from bcmr.patterns.weights import SENTENCE_SHARE, lean
from bcmr.runtime.arrays import Bytes, Float32s, Floats, Int32s, Ints, unsigned, wide
from bcmr.runtime.hashing import find_key, find_sorted, mix, range_of
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch
from bcmr.text.words import STOPWORD

_LOOK_AHEAD = 32
VOTE_SHIFT = 30  # a vote reaches 2^60, so sums of them are kept in two halves


class PhraseIndex(NamedTuple):
    word_hashes: Ints
    word_directory: Int32s
    phrase_keys: Ints
    phrase_directory: Int32s
    phrase_weights: Float32s


class SentenceIndex(NamedTuple):
    group_keys: Ints
    group_directory: Int32s
    group_offsets: Ints
    node_keys: Ints
    nodes: Ints
    node_words: Ints
    base_rates: Floats


class Words(NamedTuple):
    """The part of a tokeniser's output that scoring needs."""

    hashes: Ints
    marks: Bytes
    sentence_offsets: Ints


class PhraseMatches(NamedTuple):
    ids: Int32s  # by word
    keys: Ints  # by word and shape, as are the next two
    found: Int32s  # position in the index, or -1
    weights: Float32s


class SentenceMatches(NamedTuple):
    best: Ints  # by sentence: the most specific frequent node or -1, its matched positions, and the votes' two halves
    weights: Floats  # by sentence: the best node's weight
    scratch: Ints


BEST_WIDTH = 4


def new_matches(words: int) -> tuple[PhraseMatches, SentenceMatches]:
    shapes = SHAPES * words
    return (
        PhraseMatches(
            np.empty(words, np.int32),
            np.empty(shapes, np.int64),
            np.empty(shapes, np.int32),
            np.empty(shapes, np.float32),
        ),
        SentenceMatches(
            np.empty(BEST_WIDTH * words, np.int64), np.empty(words), np.empty(3 * (MAX_WORDS + 1), np.int64)
        ),
    )


@kernel
def match_phrases(words: Words, index: PhraseIndex, out: PhraseMatches) -> None:
    count = len(words.hashes)
    for word in range(count):
        out.ids[word] = find_key(index.word_hashes, index.word_directory, words.hashes[word]) + 1
    write_phrase_keys(out.ids, words.marks, count, out.keys)
    keys, found, directory = out.keys, out.found, index.phrase_directory
    buckets, last = len(directory) - 1, SHAPES * count - 1
    for position in range(SHAPES * count):
        prefetch(directory, range_of(keys[unsigned(min(position + _LOOK_AHEAD, last))], buckets))
        near = range_of(keys[unsigned(min(position + _LOOK_AHEAD // 2, last))], buckets)
        prefetch(index.phrase_keys, wide(directory[unsigned(near)]))
        found[position] = find_key(index.phrase_keys, directory, keys[position])
    for position in range(SHAPES * count):
        is_absent = wide(found[position]) >> 63
        out.weights[position] = (
            index.phrase_weights[unsigned(found[position] & ~is_absent)] * np.float32(1 + is_absent)
            if buckets > 1
            else 0
        )


@helper
def _matched_positions(index: SentenceIndex, at: int, content: Ints, width: int) -> Any:
    matched = index.nodes[at + sentences.FIXED]
    free = index.nodes[at + sentences.FREE]
    for position in range(width if free else 0):
        if free >> position & 1 and index.node_words[index.nodes[at + sentences.WORDS] + position] == content[position]:
            matched |= wide(1) << position
    return matched


@helper
def _walk(
    index: SentenceIndex, group: int, width: int, least: int, out: SentenceMatches, slot: int, listed: Ints
) -> int:
    """Visit the group's nodes that match the words in `out.scratch` and occur at least `least` times.

    Fills `out.best` from `slot`. Lists as many kept nodes as fit, each with its matched positions, and counts them.
    """
    content, path, cursors = out.scratch, MAX_WORDS + 1, 2 * (MAX_WORDS + 1)
    low, high = index.group_offsets[group], index.group_offsets[group + 1]
    depth = count = best_size = best_total = 0
    content[path], content[cursors] = -1, 0
    while depth >= 0:
        parent, position = content[path + depth], content[cursors + depth]
        if position == width:
            depth -= 1
            continue
        content[cursors + depth] += 1
        if parent >= 0 and index.nodes[NODE_WIDTH * parent + sentences.FREE] >> position & 1:
            continue
        parent_key = index.node_keys[parent] if parent >= 0 else index.group_keys[group]
        node = find_sorted(index.node_keys, low, high, child_key(parent_key, position, content[position]))
        if node < 0:
            continue
        at = NODE_WIDTH * node
        total = index.nodes[at + sentences.NEGATIVE] + index.nodes[at + sentences.POSITIVE]
        if total < least:
            continue
        depth += 1
        content[path + depth], content[cursors + depth] = node, position + 1
        sign = index.nodes[at + sentences.SIGN]
        if sign:
            matched = _matched_positions(index, at, content, width)
            size = count_bits(matched)
            if size > best_size or (size == best_size and total > best_total):
                out.best[slot], out.best[slot + 1], best_size, best_total = node, matched, size, total
            votes = wide(1) << (size - depth)
            out.best[slot + 2] += sign * (votes >> VOTE_SHIFT)
            out.best[slot + 3] += sign * (votes & ((1 << VOTE_SHIFT) - 1))
            if 2 * count < len(listed):
                listed[2 * count], listed[2 * count + 1] = node, matched
            count += 1
    return count


@kernel
def match_sentences(words: Words, index: SentenceIndex, least: int, out: SentenceMatches, listed: Ints) -> int:
    """`listed` and the result, its full length in nodes, are for the last sentence."""
    count = 0
    for sentence in range(len(words.sentence_offsets) - 1):
        start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
        slot = BEST_WIDTH * sentence
        out.best[slot], out.best[slot + 2], out.best[slot + 3], out.weights[sentence] = -1, 0, 0, 0
        signature = signature_of(words.marks, start, end)
        group = find_key(index.group_keys, index.group_directory, mix(signature)) if signature else -1
        count = width = 0
        if group < 0:
            continue
        for word in range(start, end):
            out.scratch[width] = words.hashes[word]
            width += int((words.marks[word] & STOPWORD) == 0)
        count = _walk(index, group, width, least, out, slot, listed)
        if count:
            at = NODE_WIDTH * out.best[slot]
            positive, negative = index.nodes[at + sentences.POSITIVE], index.nodes[at + sentences.NEGATIVE]
            out.weights[sentence] = SENTENCE_SHARE * lean(positive, negative, index.base_rates[end - start])
    return count
