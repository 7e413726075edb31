"""How counts become weights. docs/method.md gives the reason and the measured gain of each rule."""

import math
from typing import Any, NamedTuple

from bcmr.patterns.phrases import unpack
from bcmr.runtime.arrays import Bytes, unsigned, wide
from bcmr.runtime.jit import helper
from bcmr.text.words import INTENSIFIER, NEGATOR, PERSON, STOPWORD

EMPHASIS_UNIT = 1024
SMOOTHING = 5.0
PAIR_SHARE = 0.75
WINDOW_SHARE = 0.4
SENTENCE_SHARE = 0.25
BARE_NEGATOR_SHARE = 0.5
BEFORE_CONTRAST = 0.5
AFTER_CONTRAST = 1.5
PRAISE_PRIOR = 2.25
COMPLAINT_PRIOR = 3.5
# The balance between the classes starts to apply at the first length and applies fully at the second.
SENTENCE_WORDS, REVIEW_WORDS = 20, 80


class Rates(NamedTuple):
    """Over all the words of a corpus."""

    positive_share: float
    emphasised_share: float
    mean_emphasis: float


@helper
def emphasis_of(marks: Bytes, start: int, end: int, review_words: int) -> int:
    """How much a sentence's occurrences count, in fixed point.

    A review's stars say most about its short, intense sentences, and least about its long
    stories of who did what. Only square roots are used, which every machine rounds alike.
    """
    persons = intense = 0
    for word in range(start, end):
        persons += int((marks[unsigned(word)] & PERSON) != 0)
        intense |= int((marks[unsigned(word)] & INTENSIFIER) != 0)
    words = float(end - start)
    dilution = math.sqrt(math.sqrt(words * words * words * review_words)) * (1 + persons)
    return max(int(EMPHASIS_UNIT * (1 + 2 * intense) / dilution + 0.5), 1)


@helper
def lean(positive: float, negative: float, base_rate: float) -> float:
    """The signed square of the smoothed log odds ratio, so that one strong pattern outweighs many weak ones."""
    odds = (positive + SMOOTHING * base_rate) / (negative + SMOOTHING * (1 - base_rate))
    ratio = math.log(odds * (1 - base_rate) / base_rate)
    return ratio * abs(ratio)


@helper
def phrase_weight(
    key: Any, count: int, negative_emphasis: int, positive_emphasis: int, rates: Rates, word_marks: Bytes
) -> float:
    positive, negative = positive_emphasis / rates.mean_emphasis, negative_emphasis / rates.mean_emphasis
    first, second, third = unpack(key)
    share = WINDOW_SHARE if third else PAIR_SHARE if second else 1.0
    marks = wide(word_marks[first >> 1]), wide(word_marks[second >> 1]), wide(word_marks[third >> 1])
    grammar = STOPWORD | NEGATOR
    if (marks[0] | marks[1] | marks[2]) & NEGATOR and marks[0] & grammar and marks[1] & grammar and marks[2] & grammar:
        share *= BARE_NEGATOR_SHARE  # the negated words that follow carry the negator's lean again
    return share * lean(positive, negative, rates.emphasised_share) * (positive + negative) / count


@helper
def prior_weight(valence: float, is_negated: bool, corpus_weight: float) -> float:
    """The word list's say. It fades to nothing as the corpus leans the other way."""
    prior = (-valence if is_negated else valence) * (PRAISE_PRIOR if valence > 0 else COMPLAINT_PRIOR)
    agreement = math.sqrt(abs(corpus_weight)) * (1 if corpus_weight * prior > 0 else -1)
    trust = 1 + agreement / 2 if is_negated else 0.5 + agreement
    return prior * min(max(trust, 0.0), 1.0)


@helper
def complaint_scale(words: int, balance: float) -> float:
    """Small errors of one sign add up over a long text; `balance` is fitted to cancel them."""
    return 1 + (balance - 1) * min(max((words - SENTENCE_WORDS) / (REVIEW_WORDS - SENTENCE_WORDS), 0.0), 1.0)
