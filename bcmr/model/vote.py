"""The kernel that turns matched patterns into scores, and into the table of what each one added."""

import math
from typing import NamedTuple

import numpy as np

from bcmr.index.search import PhraseMatches, Words
from bcmr.patterns.method import Vote
from bcmr.patterns.phrases import GAPPED, SHAPE_WIDTHS, SHAPES, WORD
from bcmr.patterns.weights import prior_weight
from bcmr.runtime.arrays import Array, Float32s, Floats, Ints, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.text.words import CONTRAST, NEGATED

FROM_COUNTS, FROM_WORD_LIST, FROM_SENTENCE = range(3)
ROWS_PER_WORD = SHAPES + 2
# A row for each occurrence of a pattern that moves a score, in the order of the words.
CONTRIBUTION = np.dtype(
    [
        ("text", "i8"),
        ("word", "i8"),  # the first of the phrase or the sentence
        ("origin", "i8"),  # FROM_COUNTS and its like
        ("shape", "i8"),  # of a phrase; for a sentence pattern, a bit for each matched position
        ("key", "i8"),  # with the origin and the shape, equal for the repeats of a pattern
        ("entry", "i8"),  # in the index's phrases or nodes, or -1
        ("weight", "f8"),
    ]
)


class Matches(NamedTuple):
    """Valid until this thread next matches."""

    words: Words
    phrases: PhraseMatches
    sentences: Array  # the best node of each, or none at all


class Tally(NamedTuple):
    """The last two are filled only where they have room."""

    scores: Floats  # by text
    leans: Floats  # by word: an equal part of each phrase that it is in
    contributions: Array


@helper
def _scaled(weight: float, complaints: float) -> float:
    return weight if complaints == 1 else weight + (complaints - 1) * (weight - abs(weight)) / 2


@helper
def _spread(values: Floats, word: int, shape: int, weight: float) -> None:
    step = 2 if shape == GAPPED else 1
    for place in range(word, word + SHAPE_WIDTHS[shape], step):
        values[place] += weight / (2 if shape == GAPPED else SHAPE_WIDTHS[shape])


@helper
def _record(out: Tally, count: int, place: tuple[int, int, int, int, int], origin: int, weight: float) -> int:
    """Gives the new number of rows."""
    text, word, shape, key, entry = place
    if weight and len(out.leans) and origin != FROM_SENTENCE:
        _spread(out.leans, word, shape, weight)
    if not weight or not len(out.contributions):
        return count
    row = out.contributions[count]
    row["text"], row["word"], row["shape"], row["key"], row["entry"] = text, word, shape, key, entry
    row["origin"], row["weight"] = origin, weight
    return count + 1


@kernel
def add_up(matches: Matches, text_offsets: Ints, valences: Float32s, vote: Vote, balance: float, out: Tally) -> int:
    """Gives the number of contributions."""
    words, phrases, sentences = matches
    count = 0
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        length = words.sentence_offsets[last] - words.sentence_offsets[first]
        as_review = min(max((length - vote.sentence_words) / (vote.review_words - vote.sentence_words), 0.0), 1.0)
        # Small errors of one sign add up over a long text; `balance` is fitted to cancel them.
        scale, complaints = 1 / math.sqrt(max(length, 1)), 1 + (balance - 1) * as_review
        score = 0.0
        for sentence in range(first, last):
            start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
            contrast = end - 1
            while contrast >= start and not words.marks[unsigned(contrast)] & CONTRAST:
                contrast -= 1
            for word in range(start, end):
                factor = scale
                if contrast >= start:
                    factor *= vote.before_contrast if word < contrast else vote.after_contrast
                valence = float(valences[unsigned(phrases.ids[unsigned(word)])])
                prior = 0.0
                if valence:
                    is_negated = (words.marks[word] & NEGATED) != 0
                    counted = float(phrases.weights[SHAPES * word])
                    prior = _scaled(prior_weight(valence, is_negated, counted, vote), complaints)
                subtotal = prior
                for shape in range(SHAPES):
                    subtotal += _scaled(float(phrases.weights[unsigned(SHAPES * word + shape)]), complaints)
                score += factor * subtotal
                for shape in range(SHAPES if len(out.leans) else 0):
                    at = SHAPES * word + shape
                    place = text, word, shape, phrases.keys[at], wide(phrases.found[at])
                    weight = factor * _scaled(float(phrases.weights[at]), complaints)
                    count = _record(out, count, place, FROM_COUNTS, weight)
                    count = _record(out, count, place, FROM_WORD_LIST, factor * prior * (shape == WORD))
            if len(sentences):
                best = sentences[sentence]
                weight = scale * _scaled(best["weight"], complaints)
                score += weight
                place = text, start, best["matched"], best["node"], best["node"]
                count = _record(out, count, place, FROM_SENTENCE, weight)
        out.scores[text] = score
    return count
