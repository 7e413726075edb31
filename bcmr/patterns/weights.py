"""How counts become weights. docs/method.md gives the reason and the measured gain of each rule."""

import math
from typing import Any, NamedTuple

from bcmr.patterns.method import Emphasis, Vote, Weights
from bcmr.patterns.phrases import unpack
from bcmr.runtime.arrays import Bytes, unsigned, wide
from bcmr.runtime.jit import helper
from bcmr.text.words import INTENSIFIER, NEGATOR, PERSON, STOPWORD


class Rates(NamedTuple):
    """Over all the words of a corpus."""

    positive_share: float
    emphasised_share: float
    mean_emphasis: float


@helper
def emphasis_of(marks: Bytes, start: int, end: int, review_words: int, emphasis: Emphasis) -> int:
    """How much a sentence's occurrences count, in fixed point.

    A review's stars say most about its short, intense sentences, and least about its long
    stories of who did what. Only square roots are used, which every machine rounds alike.
    """
    persons = intense = 0
    for word in range(start, end):
        persons += int((marks[unsigned(word)] & PERSON) != 0)
        intense |= int((marks[unsigned(word)] & INTENSIFIER) != 0)
    words = float(end - start)
    dilution = math.sqrt(math.sqrt(words * words * words * review_words)) * (1 + emphasis.person * persons)
    return max(int(emphasis.unit * (emphasis.intensifier if intense else 1) / dilution + 0.5), 1)


@helper
def lean(positive: float, negative: float, base_rate: float, smoothing: float) -> float:
    """The signed square of the smoothed log odds ratio, so that one strong pattern outweighs many weak ones."""
    odds = (positive + smoothing * base_rate) / (negative + smoothing * (1 - base_rate))
    ratio = math.log(odds * (1 - base_rate) / base_rate)
    return ratio * abs(ratio)


class Scales(NamedTuple):
    """All that weighing a phrase needs, but for its own counts."""

    rates: Rates
    weights: Weights
    word_marks: Bytes  # by word id


@helper
def phrase_weight(key: Any, count: int, negative_emphasis: int, positive_emphasis: int, scales: Scales) -> float:
    rates, weights, word_marks = scales
    positive, negative = positive_emphasis / rates.mean_emphasis, negative_emphasis / rates.mean_emphasis
    first, second, third = unpack(key)
    share = weights.window_share if third else weights.pair_share if second else 1.0
    first, second, third = wide(word_marks[first >> 1]), wide(word_marks[second >> 1]), wide(word_marks[third >> 1])
    grammar = STOPWORD | NEGATOR
    if (first | second | third) & NEGATOR and first & grammar and second & grammar and third & grammar:
        share *= weights.bare_negator_share  # the negated words that follow carry the negator's lean again
    return share * lean(positive, negative, rates.emphasised_share, weights.smoothing) * (positive + negative) / count


@helper
def prior_weight(valence: float, is_negated: bool, corpus_weight: float, vote: Vote) -> float:
    """The word list's say. It fades to nothing as the corpus leans the other way."""
    prior = (-valence if is_negated else valence) * (vote.praise_prior if valence > 0 else vote.complaint_prior)
    agreement = math.sqrt(abs(corpus_weight)) * (1 if corpus_weight * prior > 0 else -1)
    trust = 1 + agreement * vote.negated_fading if is_negated else vote.untested_trust + agreement
    return prior * min(max(trust, 0.0), 1.0)
