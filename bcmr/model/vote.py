"""Kernels that turn matched patterns into scores."""

import math
from typing import NamedTuple

from bcmr.index.search import PhraseMatches, Words
from bcmr.patterns.phrases import COUNT_WIDTH, SHAPES
from bcmr.patterns.weights import AFTER_CONTRAST, BEFORE_CONTRAST, Rates, complaint_scale, phrase_weight, prior_weight
from bcmr.runtime.arrays import Array, Bytes, Float32s, Floats, Int32s, Ints, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.text.words import CONTRAST, NEGATED

PRIOR = SHAPES
SHARE_WIDTH = SHAPES + 1
TESTED_TOTALS = 2048  # above this, one review cannot sway the test
_STEADY_COUNT = 256  # nor the weight, once both classes have this many


class Shares(NamedTuple):
    """What each match adds to its text's score. Filled only where there is room."""

    words: Floats  # by word: its four shapes, then the word list's prior
    sentences: Floats


@helper
def _scaled(weight: float, complaints: float) -> float:
    return weight if complaints == 1 else weight + (complaints - 1) * (weight - abs(weight)) / 2


@kernel
def add_up(
    words: Words,
    text_offsets: Ints,
    phrases: PhraseMatches,
    sentence_weights: Floats,
    valences: Float32s,
    balance: float,
    shares: Shares,
    scores: Floats,
) -> None:
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        length = words.sentence_offsets[last] - words.sentence_offsets[first]
        scale, complaints = 1 / math.sqrt(max(length, 1)), complaint_scale(length, balance)
        score = 0.0
        for sentence in range(first, last):
            start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
            contrast = end - 1
            while contrast >= start and not words.marks[unsigned(contrast)] & CONTRAST:
                contrast -= 1
            for word in range(start, end):
                factor = scale * (1.0 if contrast < start else BEFORE_CONTRAST if word < contrast else AFTER_CONTRAST)
                valence = float(valences[unsigned(phrases.ids[unsigned(word)])])
                prior = 0.0
                if valence:
                    is_negated = (words.marks[word] & NEGATED) != 0
                    prior = _scaled(
                        prior_weight(valence, is_negated, float(phrases.weights[SHAPES * word])), complaints
                    )
                subtotal = prior
                for shape in range(SHAPES):
                    subtotal += _scaled(float(phrases.weights[unsigned(SHAPES * word + shape)]), complaints)
                score += factor * subtotal
                if len(shares.words):
                    shares.words[SHARE_WIDTH * word + PRIOR] = factor * prior
                    for shape in range(SHAPES):
                        weight = _scaled(float(phrases.weights[SHAPES * word + shape]), complaints)
                        shares.words[SHARE_WIDTH * word + shape] = factor * weight
            share = scale * _scaled(sentence_weights[sentence], complaints)
            score += share
            if len(shares.words):
                shares.sentences[sentence] = share
        scores[text] = score


class CountIndex(NamedTuple):
    phrase_counts: Array
    word_marks: Bytes
    bounds: Ints  # by total, from 1: the least significant positive count, then negative


class OwnCounts(NamedTuple):
    classes: Ints  # by text: the class that it was trained as, or -1
    emphasis: Array  # by sentence
    scratch: Int32s  # by phrase: occurrences and emphasis in the current text; all 0 between texts


@helper
def _held_out_weight(
    key: int, found: int, side: int, own: OwnCounts, index: CountIndex, rates: Rates, least: int
) -> float:
    at = COUNT_WIDTH * found
    count, emphasis = wide(own.scratch[2 * found]), wide(own.scratch[2 * found + 1])
    negative = wide(index.phrase_counts[at]) - (count if side == 0 else 0)
    positive = wide(index.phrase_counts[at + 1]) - (count if side == 1 else 0)
    total = negative + positive
    # The index lacks phrases that a text's own occurrence made insignificant. So every text, seen or
    # not, uses only phrases that stay significant with one more occurrence against them.
    if 0 <= total < TESTED_TOTALS and positive < index.bounds[2 * total] and negative < index.bounds[2 * total + 1]:
        return 0.0
    if total < least:
        return 0.0
    negative = max(wide(index.phrase_counts[at + 2]) - (emphasis if side == 0 else 0), 0)
    positive = max(wide(index.phrase_counts[at + 3]) - (emphasis if side == 1 else 0), 0)
    return phrase_weight(key, total, negative, positive, rates, index.word_marks)


@kernel
def hold_out(
    words: Words,
    text_offsets: Ints,
    own: OwnCounts,
    index: CountIndex,
    rates: Rates,
    least: int,
    phrases: PhraseMatches,
) -> None:
    """Weigh each text's phrases as if the model had not been trained on that text."""
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        start, end = SHAPES * words.sentence_offsets[first], SHAPES * words.sentence_offsets[last]
        side = own.classes[text]
        for sentence in range(first, last if side >= 0 else first):
            for position in range(
                SHAPES * words.sentence_offsets[sentence], SHAPES * words.sentence_offsets[sentence + 1]
            ):
                if phrases.weights[position] and own.emphasis[sentence]:
                    own.scratch[2 * phrases.found[position]] += 1
                    own.scratch[2 * phrases.found[position] + 1] += own.emphasis[sentence]
        for position in range(start, end):
            found = wide(phrases.found[position])
            at = COUNT_WIDTH * found
            if phrases.weights[position] and min(index.phrase_counts[at], index.phrase_counts[at + 1]) < _STEADY_COUNT:
                phrases.weights[position] = _held_out_weight(
                    phrases.keys[position], found, side, own, index, rates, least
                )
        for position in range(start, end if side >= 0 else start):
            if phrases.found[position] >= 0:
                own.scratch[2 * phrases.found[position]] = own.scratch[2 * phrases.found[position] + 1] = 0
