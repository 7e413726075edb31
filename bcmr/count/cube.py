"""Counts a group's sentence patterns without listing them: a bottom-up iceberg cube (BUC).

Sentences are split by one position at a time, and a branch stops where neither count can become
significant. Where all of a node's sentences agree on a later position, that position is marked free
instead of being split, and the node stands for 2^free patterns with the same counts. Word 0 is a
private word, which is never fixed or free, so it can only be the wildcard.
"""

from typing import Any, NamedTuple

import numpy as np

from bcmr.patterns.sentences import MAX_WORDS, child_key
from bcmr.runtime.arrays import Array, Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel


def _record(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, np.int64) for name in names], align=True)


# `fixed` and `free` are masks of positions. `sentence` is one of the node's, which lends it its words.
NODE = _record("key", "parent", "group", "fixed", "free", "sentence", "negative", "positive")
COUNTS = _record("negative", "positive")
_TALLY = _record("negative", "positive", "sentences", "next_place")
# A node whose children are being made: its run of sentences, the position that splits them, and the part left to do.
_LEVEL = _record("start", "end", "node", "position", "cursor", "limit")
MAX_GROUP_NODES = 1 << 19
_WORK_PER_NODE = 64
_ROOT = -1


class Sentences(NamedTuple):
    """Different sentences, each with how often it occurs."""

    offsets: Ints
    words: Int32s
    counts: Array
    keys: Ints
    word_hashes: Ints


class Groups(NamedTuple):
    keys: Ints
    offsets: Ints  # into `order`
    order: Int32s  # sentences, group by group; counting permutes each group's run
    least_negative: Ints  # no node with less of both can be significant
    least_positive: Ints
    node_budgets: Ints
    supports: Ints  # out: the least total that a node needed for the group to fit its budget


class Scratch(NamedTuple):
    tallies: Array  # by word; all zero between splits
    moved: Int32s
    levels: Array


def scratch_for(sentences: Sentences, groups: Groups) -> Scratch:
    largest = int(np.diff(groups.offsets).max(initial=0))
    return Scratch(
        np.zeros(len(sentences.word_hashes), _TALLY), np.empty(largest, np.int32), np.empty(MAX_WORDS + 2, _LEVEL)
    )


@helper
def _word_at(sentences: Sentences, sentence: int, position: int) -> int:
    return wide(sentences.words[sentences.offsets[sentence] + position])  # type: ignore[no-any-return]


@helper
def _split(sentences: Sentences, groups: Groups, group: int, level: Any, scratch: Scratch) -> int:
    """Move the sentences whose word here is frequent enough to the front, equal words together. Gives their end."""
    start, end, position, order = level["start"], level["end"], level["position"], groups.order
    for place in range(start, end):
        tally, counts = scratch.tallies[_word_at(sentences, order[place], position)], sentences.counts[order[place]]
        tally["negative"] += counts["negative"]
        tally["positive"] += counts["positive"]
        tally["sentences"] += 1
    front, back = 0, end - start
    for place in range(start, end):
        word = _word_at(sentences, order[place], position)
        tally = scratch.tallies[word]
        negative, positive = tally["negative"], tally["positive"]
        is_possible = negative >= groups.least_negative[group] or positive >= groups.least_positive[group]
        if word and is_possible and negative + positive >= groups.supports[group]:
            if tally["sentences"]:
                tally["next_place"] = front
                front += tally["sentences"]
                tally["sentences"] = 0
            scratch.moved[tally["next_place"]] = order[place]
            tally["next_place"] += 1
        else:
            back -= 1
            scratch.moved[back] = order[place]
    for place in range(start, end):
        order[place] = scratch.moved[place - start]
        tally = scratch.tallies[_word_at(sentences, order[place], position)]
        tally["negative"] = tally["positive"] = tally["sentences"] = 0
    return start + front  # type: ignore[no-any-return]


@helper
def _describe_node(sentences: Sentences, order: Int32s, start: int, end: int, position: int, node: Any) -> None:
    """Sum a new node's sentences, free the later positions that they agree on, and pick one to stand for them."""
    chosen = wide(order[start])
    node["negative"] = node["positive"] = 0
    for place in range(start, end):
        sentence = wide(order[place])
        node["negative"] += sentences.counts[sentence]["negative"]
        node["positive"] += sentences.counts[sentence]["positive"]
        if sentences.keys[sentence] < sentences.keys[chosen]:
            chosen = sentence
    node["sentence"] = chosen
    for later in range(position + 1, sentences.offsets[chosen + 1] - sentences.offsets[chosen]):
        word = _word_at(sentences, chosen, later)
        place = end if node["free"] >> later & 1 else start
        while word and place < end and _word_at(sentences, order[place], later) == word:
            place += 1
        node["free"] |= wide(place == end) << later


@helper
def _enter(level: Any, start: int, end: int, node: int, position: int) -> None:
    level["start"], level["end"], level["node"], level["position"] = start, end, node, position
    level["cursor"] = level["limit"] = 0


@helper
def _count_group(sentences: Sentences, groups: Groups, group: int, scratch: Scratch, nodes: Array, count: int) -> int:
    """Append the group's nodes, parents first. Gives the new count, or -1 over the budget."""
    order, start, end = groups.order, groups.offsets[group], groups.offsets[group + 1]
    width = sentences.offsets[order[start] + 1] - sentences.offsets[order[start]]
    last_node = count + groups.node_budgets[group]
    work_left = _WORK_PER_NODE * (groups.node_budgets[group] + (end - start) * width)
    depth = 0
    _enter(scratch.levels[depth], start, end, _ROOT, -1)
    while depth >= 0:
        level = scratch.levels[depth]
        parent = level["node"]
        free = 0 if parent == _ROOT else nodes[parent]["free"]
        if level["cursor"] == level["limit"]:
            level["position"] += 1
            if level["position"] == width:
                depth -= 1
            elif not free >> level["position"] & 1:
                work_left -= level["end"] - level["start"]
                level["cursor"], level["limit"] = level["start"], _split(sentences, groups, group, level, scratch)
                if work_left < 0:
                    return -1
            continue
        if count == last_node:
            return -1
        position = level["position"]
        start = end = level["cursor"]
        word = _word_at(sentences, order[start], position)
        while end < level["limit"] and _word_at(sentences, order[end], position) == word:
            end += 1
        level["cursor"] = end
        node = nodes[count]
        parent_key = groups.keys[group] if parent == _ROOT else nodes[parent]["key"]
        node["key"] = child_key(parent_key, position, sentences.word_hashes[word])
        node["fixed"] = (0 if parent == _ROOT else nodes[parent]["fixed"]) | wide(1) << position
        node["parent"], node["group"], node["free"] = parent, group, free
        _describe_node(sentences, order, start, end, position, node)
        depth += 1
        _enter(scratch.levels[depth], start, end, count, position)
        count += 1
    return count


@kernel
def count_groups(sentences: Sentences, groups: Groups, first: int, scratch: Scratch, nodes: Array) -> tuple[int, int]:
    """Count groups while `nodes` has room for one more. Gives the next group and the number of nodes."""
    count = 0
    group = first
    while group < len(groups.keys) and count + groups.node_budgets[group] <= len(nodes):
        counted = _count_group(sentences, groups, group, scratch, nodes, count)
        if counted < 0:
            groups.supports[group] *= 2
        else:
            count = counted
            group += 1
    return group, count
