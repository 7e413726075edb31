"""Weighs a review's phrases as if the model had not been trained on it."""

from typing import NamedTuple

from bcmr.index.search import PhraseMatches, Words
from bcmr.patterns.method import HeldOut
from bcmr.patterns.phrases import SHAPES
from bcmr.patterns.weights import Scales, phrase_weight
from bcmr.runtime.arrays import Array, Int32s, Ints, wide
from bcmr.runtime.jit import helper, kernel


class CountIndex(NamedTuple):
    phrase_negative: Array
    phrase_positive: Array
    negative_emphasis: Array
    positive_emphasis: Array
    least_negative: Ints  # by total, from 1: the least count that is significant
    least_positive: Ints


class OwnCounts(NamedTuple):
    classes: Ints  # by text: the class that it was trained as, or -1
    emphasis: Array  # by sentence
    counts: Int32s  # by phrase: its occurrences in the current text; all 0 between texts
    sums: Int32s  # and their emphasis


class Rules(NamedTuple):
    scales: Scales
    held_out: HeldOut
    min_count: int


@helper
def _held_out_weight(key: int, entry: int, side: int, own: OwnCounts, index: CountIndex, rules: Rules) -> float:
    count, emphasis = wide(own.counts[entry]), wide(own.sums[entry])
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
        start, end = SHAPES * offsets[first], SHAPES * offsets[last]
        side = own.classes[text]
        for sentence in range(first, last if side >= 0 else first):
            for position in range(SHAPES * offsets[sentence], SHAPES * offsets[sentence + 1]):
                if phrases.weights[position] and own.emphasis[sentence]:
                    own.counts[phrases.found[position]] += 1
                    own.sums[phrases.found[position]] += own.emphasis[sentence]
        for position in range(start, end):
            entry = wide(phrases.found[position])
            if not phrases.weights[position]:
                continue
            if min(index.phrase_negative[entry], index.phrase_positive[entry]) < rules.held_out.steady_count:
                phrases.weights[position] = _held_out_weight(phrases.keys[position], entry, side, own, index, rules)
        for position in range(start, end if side >= 0 else start):
            if phrases.found[position] >= 0:
                own.counts[phrases.found[position]] = own.sums[phrases.found[position]] = 0
