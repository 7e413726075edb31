"""Kernels that find a text's patterns in the sorted index."""

from typing import Any, NamedTuple

import numpy as np

from bcmr.patterns.method import Weights
from bcmr.patterns.phrases import SHAPES, write_phrase_keys
from bcmr.patterns.sentences import MAX_WORDS, child_key, count_bits, signature_of
from bcmr.patterns.weights import lean
from bcmr.runtime.arrays import Array, Bytes, Float32s, Floats, Int32s, Ints, unsigned, wide
from bcmr.runtime.hashing import find_from, find_key, find_sorted, mix, range_start
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch
from bcmr.text.words import STOPWORD

_LOOK_AHEAD = 24
LEAN_UNIT = 1024
VOTE_SHIFT = 30  # a vote reaches 2^60, so sums of them are kept in two halves


class PhraseIndex(NamedTuple):
    word_hashes: Ints
    word_directory: Int32s
    phrase_keys: Ints
    phrase_directory: Int32s
    # Any of these may be empty.
    phrase_weights: Float32s  # from the model's own counts
    phrase_leans: Array  # learned from labelled sentences, in fixed point
    phrase_opinions: Array


class SentenceIndex(NamedTuple):
    group_keys: Ints
    group_directory: Int32s
    group_offsets: Ints
    node_keys: Ints
    nodes: Array
    node_words: Ints
    base_rates: Floats


class Words(NamedTuple):
    """The part of a tokeniser's output that scoring needs."""

    hashes: Ints
    marks: Bytes
    sentence_offsets: Ints


class PhraseMatches(NamedTuple):
    ids: Int32s  # by word
    keys: Ints  # by word and shape, as are the rest
    found: Int32s  # position in the index, or -1
    weights: Float32s
    leans: Float32s
    opinions: Float32s


# By sentence: the most specific frequent node or -1, its matched positions and its weight; and the votes' two halves.
_BEST = np.dtype([("node", "i8"), ("matched", "i8"), ("weight", "f8"), ("high_votes", "i8"), ("low_votes", "i8")])
LISTED = np.dtype([("node", "i8"), ("matched", "i8")])


class SentenceMatches(NamedTuple):
    best: Array
    content: Ints  # the current sentence's words, but for its stopwords
    path: Ints  # by depth of the walk: the node
    cursors: Ints  # and the next position to try below it


def new_matches(words: int) -> tuple[PhraseMatches, SentenceMatches]:
    shapes = SHAPES * words
    ids, keys, found = np.empty(words, np.int32), np.empty(shapes, np.int64), np.empty(shapes, np.int32)
    phrases = PhraseMatches(ids, keys, found, *np.empty((3, shapes), np.float32))
    return phrases, SentenceMatches(np.empty(words, _BEST), *np.empty((3, MAX_WORDS + 1), np.int64))


@kernel
def match_phrases(words: Words, index: PhraseIndex, out: PhraseMatches) -> None:
    count = len(words.hashes)
    for word in range(count):
        out.ids[word] = find_key(index.word_hashes, index.word_directory, words.hashes[word]) + 1
    write_phrase_keys(out.ids, words.marks, count, out.keys)
    keys, found, directory = out.keys, out.found, index.phrase_directory
    for position in range(SHAPES * count):
        found[position] = range_start(directory, keys[position])
    for position in range(SHAPES * count):
        # A large index misses the cache, so ask early for both ends of a later key's range.
        ahead = wide(found[unsigned(min(position + _LOOK_AHEAD, SHAPES * count - 1))])
        prefetch(index.phrase_keys, ahead)
        prefetch(index.phrase_keys, ahead + 3)
        found[position] = place = find_from(index.phrase_keys, directory, wide(found[position]), keys[position])
        is_absent = wide(place) >> 63
        entry, presence = unsigned(place & ~is_absent), np.float32(1 + is_absent)
        out.weights[position] = index.phrase_weights[entry] * presence if len(index.phrase_weights) else 0
        presence *= np.float32(1 / LEAN_UNIT)
        out.leans[position] = index.phrase_leans[entry] * presence if len(index.phrase_leans) else 0
        out.opinions[position] = index.phrase_opinions[entry] * presence if len(index.phrase_leans) else 0


@helper
def _matched_positions(index: SentenceIndex, node: Any, content: Ints, width: int) -> Any:
    matched = node["fixed"]
    for position in range(width if node["free"] else 0):
        if node["free"] >> position & 1 and index.node_words[node["words"] + position] == content[position]:
            matched |= wide(1) << position
    return matched


@helper
def _walk(
    index: SentenceIndex, group: int, width: int, least: int, out: SentenceMatches, best: Any, listed: Array
) -> int:
    """Visit the group's nodes that match `out.content` and occur at least `least` times.

    Fills `best`. Lists as many kept nodes as fit, each with its matched positions, and counts them.
    """
    low, high = index.group_offsets[group], index.group_offsets[group + 1]
    depth = count = best_size = best_total = 0
    out.path[0], out.cursors[0] = -1, 0
    while depth >= 0:
        parent, position = out.path[depth], out.cursors[depth]
        if position == width:
            depth -= 1
            continue
        out.cursors[depth] += 1
        if parent >= 0 and index.nodes[parent]["free"] >> position & 1:
            continue
        parent_key = index.node_keys[parent] if parent >= 0 else index.group_keys[group]
        number = find_sorted(index.node_keys, low, high, child_key(parent_key, position, out.content[position]))
        if number < 0:
            continue
        node = index.nodes[number]
        total, sign = wide(node["negative"]) + wide(node["positive"]), wide(node["sign"])
        if total < least:
            continue
        depth += 1
        out.path[depth], out.cursors[depth] = number, position + 1
        if sign:
            matched = _matched_positions(index, node, out.content, width)
            size = count_bits(matched)
            if size > best_size or (size == best_size and total > best_total):
                best["node"], best["matched"], best_size, best_total = number, matched, size, total
            votes = wide(1) << (size - depth)
            best["high_votes"] += sign * (votes >> VOTE_SHIFT)
            best["low_votes"] += sign * (votes & ((1 << VOTE_SHIFT) - 1))
            if count < len(listed):
                listed[count]["node"], listed[count]["matched"] = number, matched
            count += 1
    return count


@kernel
def match_sentences(
    words: Words, index: SentenceIndex, least: int, weights: Weights, out: SentenceMatches, listed: Array
) -> int:
    """`listed` and the result, its full length in nodes, are for the last sentence."""
    count = 0
    for sentence in range(len(words.sentence_offsets) - 1):
        start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
        best = out.best[sentence]
        best["node"], best["weight"], best["high_votes"], best["low_votes"] = -1, 0.0, 0, 0
        signature = signature_of(words.marks, start, end)
        group = find_key(index.group_keys, index.group_directory, mix(signature)) if signature else -1
        count = width = 0
        if group < 0:
            continue
        for word in range(start, end):
            out.content[width] = words.hashes[word]
            width += int((words.marks[word] & STOPWORD) == 0)
        count = _walk(index, group, width, least, out, best, listed)
        if count:
            node = index.nodes[best["node"]]
            leaning = lean(node["positive"], node["negative"], index.base_rates[end - start], weights.smoothing)
            best["weight"] = weights.sentence_share * leaning
    return count
