"""Counts a group's sentence patterns without listing them: a bottom-up iceberg cube (BUC).

Rows are split by one position at a time, and a branch stops where neither count can become
significant. Where all of a node's rows agree on a later position, that position is marked free
instead of being split, and the node stands for 2^free patterns with the same counts.
"""

from typing import NamedTuple

import numpy as np

from bcmr.patterns.sentences import MAX_WORDS, child_key
from bcmr.runtime.arrays import Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel

KEY, PARENT, GROUP, FIXED, FREE, ROW, NEGATIVE, POSITIVE = range(8)
NODE_WIDTH = 8
MAX_GROUP_NODES = 1 << 19
_WORK_PER_NODE = 64
_START, _END, _NODE, _POSITION, _CURSOR, _LIMIT = range(6)
_FRAME_WIDTH = 6


class Rows(NamedTuple):
    """Different sentences, each with how often it occurs."""

    offsets: Ints
    words: Int32s
    counts: Ints  # negative, positive for each row
    keys: Ints
    word_hashes: Ints


class Groups(NamedTuple):
    keys: Ints
    offsets: Ints  # into `order`
    order: Int32s  # rows, group by group; counting permutes each group's run
    least_negative: Ints  # no node with less of both can be significant
    least_positive: Ints
    node_budgets: Ints
    supports: Ints  # out: the least total that a node needed for the group to fit its budget


class Scratch(NamedTuple):
    tallies: Ints  # by word: negative, positive, rows, and the next free place
    moved: Int32s
    stack: Ints


def scratch_for(rows: Rows, groups: Groups) -> Scratch:
    largest = int(np.diff(groups.offsets).max(initial=0))
    return Scratch(
        np.zeros(4 * len(rows.word_hashes), np.int64),
        np.empty(largest, np.int32),
        np.empty(_FRAME_WIDTH * (MAX_WORDS + 2), np.int64),
    )


@helper
def _word_at(rows: Rows, row: int, position: int) -> int:
    return wide(rows.words[rows.offsets[row] + position])  # type: ignore[no-any-return]


@helper
def _split(rows: Rows, groups: Groups, group: int, start: int, end: int, position: int, scratch: Scratch) -> int:
    """Move the rows whose word here is frequent enough to the front, equal words together. Gives their end."""
    tallies, order = scratch.tallies, groups.order
    for place in range(start, end):
        row = wide(order[place])
        tally = 4 * _word_at(rows, row, position)
        tallies[tally] += rows.counts[2 * row]
        tallies[tally + 1] += rows.counts[2 * row + 1]
        tallies[tally + 2] += 1
    front, back = 0, end - start
    for place in range(start, end):
        tally = 4 * _word_at(rows, order[place], position)
        negative, positive = tallies[tally], tallies[tally + 1]
        is_possible = negative >= groups.least_negative[group] or positive >= groups.least_positive[group]
        if is_possible and negative + positive >= groups.supports[group]:
            if tallies[tally + 2]:
                tallies[tally + 3] = front
                front += tallies[tally + 2]
                tallies[tally + 2] = 0
            scratch.moved[tallies[tally + 3]] = order[place]
            tallies[tally + 3] += 1
        else:
            back -= 1
            scratch.moved[back] = order[place]
    for place in range(start, end):
        order[place] = scratch.moved[place - start]
        tally = 4 * _word_at(rows, order[place], position)
        tallies[tally] = tallies[tally + 1] = tallies[tally + 2] = 0
    return start + front


@helper
def _describe_node(
    rows: Rows, order: Int32s, start: int, end: int, position: int, width: int, nodes: Ints, at: int
) -> None:
    """Sum a new node's rows, free the later positions that they agree on, and pick one row to stand for them."""
    chosen = wide(order[start])
    nodes[at + NEGATIVE] = nodes[at + POSITIVE] = 0
    for place in range(start, end):
        row = wide(order[place])
        nodes[at + NEGATIVE] += rows.counts[2 * row]
        nodes[at + POSITIVE] += rows.counts[2 * row + 1]
        if rows.keys[row] < rows.keys[chosen]:
            chosen = row
    nodes[at + ROW] = chosen
    for later in range(position + 1, width):
        place = end if nodes[at + FREE] >> later & 1 else start
        while place < end and _word_at(rows, order[place], later) == _word_at(rows, chosen, later):
            place += 1
        nodes[at + FREE] |= wide(place == end) << later


@helper
def _count_group(rows: Rows, groups: Groups, group: int, scratch: Scratch, nodes: Ints, count: int) -> int:
    """Append the group's nodes, parents first. Gives the new count, or -1 over the budget."""
    stack, order = scratch.stack, groups.order
    start, end = groups.offsets[group], groups.offsets[group + 1]
    width = rows.offsets[order[start] + 1] - rows.offsets[order[start]]
    last_node = count + groups.node_budgets[group]
    work_left = _WORK_PER_NODE * (groups.node_budgets[group] + (end - start) * width)
    top = 0
    stack[_START], stack[_END], stack[_NODE], stack[_POSITION], stack[_CURSOR], stack[_LIMIT] = start, end, -1, -1, 0, 0
    while top >= 0:
        parent, position = stack[top + _NODE], stack[top + _POSITION]
        above = NODE_WIDTH * parent
        free = nodes[above + FREE] if parent >= 0 else 0
        if stack[top + _CURSOR] == stack[top + _LIMIT]:
            position += 1
            stack[top + _POSITION] = position
            if position == width:
                top -= _FRAME_WIDTH
            elif not free >> position & 1:
                start, end = stack[top + _START], stack[top + _END]
                work_left -= end - start
                stack[top + _CURSOR], stack[top + _LIMIT] = (
                    start,
                    _split(rows, groups, group, start, end, position, scratch),
                )
                if work_left < 0:
                    return -1
            continue
        if count == last_node:
            return -1
        start = end = stack[top + _CURSOR]
        word = _word_at(rows, order[start], position)
        while end < stack[top + _LIMIT] and _word_at(rows, order[end], position) == word:
            end += 1
        stack[top + _CURSOR] = end
        at = NODE_WIDTH * count
        nodes[at + KEY] = child_key(
            nodes[above + KEY] if parent >= 0 else groups.keys[group], position, rows.word_hashes[word]
        )
        nodes[at + FIXED] = (nodes[above + FIXED] if parent >= 0 else 0) | wide(1) << position
        nodes[at + PARENT], nodes[at + GROUP], nodes[at + FREE] = parent, group, free
        _describe_node(rows, order, start, end, position, width, nodes, at)
        top += _FRAME_WIDTH
        stack[top + _START], stack[top + _END], stack[top + _NODE], stack[top + _POSITION] = start, end, count, position
        stack[top + _CURSOR] = stack[top + _LIMIT] = 0
        count += 1
    return count


@kernel
def count_groups(rows: Rows, groups: Groups, first: int, scratch: Scratch, nodes: Ints) -> tuple[int, int]:
    """Count groups while `nodes` has room for one more. Gives the next group and the number of nodes."""
    count = 0
    group = first
    while group < len(groups.keys):
        if NODE_WIDTH * (count + groups.node_budgets[group]) > len(nodes):
            break
        counted = _count_group(rows, groups, group, scratch, nodes, count)
        if counted < 0:
            groups.supports[group] *= 2
        else:
            count = counted
            group += 1
    return group, count
