"""Weighs a review's phrases as if the model had not been trained on it."""

from typing import NamedTuple

import numpy as np

from bcmr.index.counts import all_counts
from bcmr.index.search import PhraseMatches, Words
from bcmr.index.store import Generation
from bcmr.patterns.method import HeldOut
from bcmr.patterns.phrases import SHAPES
from bcmr.patterns.weights import Scales, phrase_weight
from bcmr.runtime.arrays import Array, Bools, Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.runtime.machine import prefetch


class CountIndex(NamedTuple):
    """The first four are fields of one array, so that a phrase's counts share a line of the cache."""

    phrase_negative: Array
    phrase_positive: Array
    negative_emphasis: Array
    positive_emphasis: Array
    least_negative: Ints  # by total, from 1: the least count that is significant
    least_positive: Ints
    is_swayed: Bools  # by phrase: whether it is rare enough for one review to matter


def count_index(generation: Generation, held_out: HeldOut) -> CountIndex:
    names = CountIndex._fields[:4]
    # A column at a time, and narrow where it fits: with millions of phrases this is training's peak of memory.
    counts = np.zeros(len(generation.array(names[0])), [(name, np.uint32) for name in names])
    for name in names:
        column = all_counts(generation, name)
        if column.max(initial=0) > np.iinfo(counts[name].dtype).max:
            counts = counts.astype([(field, np.int64) for field in names])
        counts[name] = column
    is_swayed = np.minimum(counts["phrase_negative"], counts["phrase_positive"]) < held_out.steady_count
    least = {name: generation.array(name) for name in ("least_negative", "least_positive")}
    return CountIndex(**{name: counts[name] for name in names}, **least, is_swayed=is_swayed)


class OwnCounts(NamedTuple):
    classes: Ints  # by text: the class that it was trained as, or -1
    emphasis: Array  # by sentence
    counts: Int32s  # by phrase: its occurrences in the current text; all 0 between texts
    sums: Int32s  # and their emphasis
    swayed: Int32s  # the positions of the current text's phrases that it could sway


class Rules(NamedTuple):
    scales: Scales
    held_out: HeldOut
    min_count: int


@helper
def _held_out_weight(key: int, entry: int, side: int, own: OwnCounts, index: CountIndex, rules: Rules) -> float:
    count, emphasis = (wide(own.counts[entry]), wide(own.sums[entry])) if side >= 0 else (0, 0)
    negative = wide(index.phrase_negative[entry]) - (count if side == 0 else 0)
    positive = wide(index.phrase_positive[entry]) - (count if side == 1 else 0)
    total = negative + positive
    if total < rules.min_count:
        return 0.0
    # The index lacks phrases that a text's own occurrence made insignificant. So every text, seen or
    # not, uses only phrases that stay significant with one more occurrence against them.
    is_tested = total < rules.held_out.tested_totals
    if is_tested and positive < index.least_positive[total] and negative < index.least_negative[total]:
        return 0.0
    negative = max(wide(index.negative_emphasis[entry]) - (emphasis if side == 0 else 0), 0)
    positive = max(wide(index.positive_emphasis[entry]) - (emphasis if side == 1 else 0), 0)
    return phrase_weight(key, total, negative, positive, rules.scales)


@kernel
def hold_out(
    words: Words, text_offsets: Ints, own: OwnCounts, index: CountIndex, rules: Rules, phrases: PhraseMatches
) -> None:
    offsets = words.sentence_offsets
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        side, count = own.classes[text], 0
        for position in range(SHAPES * offsets[first], SHAPES * offsets[last]):
            own.swayed[count] = position  # kept without a branch, which could not be predicted
            count += wide(phrases.weights[position] != 0) & wide(index.is_swayed[max(phrases.found[position], 0)])
        for number in range(count):
            prefetch(index.phrase_negative, wide(phrases.found[own.swayed[number]]))
        sentence = first
        for number in range(count if side >= 0 else 0):
            position = own.swayed[number]
            while position >= SHAPES * offsets[sentence + 1]:
                sentence += 1
            own.counts[phrases.found[position]] += own.emphasis[sentence] != 0
            own.sums[phrases.found[position]] += own.emphasis[sentence]
        for number in range(count):
            position = own.swayed[number]
            entry = wide(phrases.found[position])
            phrases.weights[position] = _held_out_weight(phrases.keys[position], entry, side, own, index, rules)
        for number in range(count if side >= 0 else 0):
            entry = wide(phrases.found[own.swayed[number]])
            own.counts[entry] = own.sums[entry] = 0
