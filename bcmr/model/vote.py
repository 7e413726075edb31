"""The kernel that turns matched patterns into scores, and into the table of what each one added."""

import math
from typing import NamedTuple

import numpy as np

from bcmr.index.search import PhraseMatches, Words
from bcmr.model.blend import Blends, between, by_sign, counted_part
from bcmr.patterns.method import Vote
from bcmr.patterns.phrases import GAPPED, SHAPE_WIDTHS, SHAPES, WORD
from bcmr.patterns.weights import prior_weight
from bcmr.runtime.arrays import Array, Bytes, Float32s, Floats, Ints, unsigned, wide
from bcmr.runtime.jit import helper, kernel
from bcmr.text.words import CONTRAST, NEGATED

FROM_COUNTS, FROM_WORD_LIST, FROM_SENTENCE, FROM_BUILT_IN, FROM_CORRECTIONS = range(5)
ROWS_PER_WORD = 2 * SHAPES + 2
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


class Scored(NamedTuple):
    """By text. It is neutral where the size of its score plus its opinion lies within the band."""

    scores: Floats
    opinions: Floats


class WordWeights(NamedTuple):
    """By word: an equal part of each phrase that it is in."""

    leans: Floats
    opinions: Floats


class Tally(NamedTuple):
    """The last two are filled only where they have room."""

    scored: Scored
    words: WordWeights
    contributions: Array


class Ballot(NamedTuple):
    """How matches are counted."""

    vote: Vote
    blends: Blends
    lean_origin: int  # of the index's stored leans


@helper
def review_share(words: int, sentences: int, vote: Vote) -> float:
    """How far a text of this length is weighed as a review, and not as a sentence."""
    length = words * (vote.several_sentences if sentences > 1 else 1.0)
    return min(max((length - vote.sentence_words) / (vote.review_words - vote.sentence_words), 0.0), 1.0)


@helper
def _spread(values: Floats, word: int, shape: int, weight: float) -> None:
    step = 2 if shape == GAPPED else 1
    for place in range(word, word + SHAPE_WIDTHS[shape], step):
        values[place] += weight / (2 if shape == GAPPED else SHAPE_WIDTHS[shape])


@helper
def _record(out: Tally, count: int, place: tuple[int, int, int, int, int], origin: int, weight: float) -> int:
    """Gives the new number of rows."""
    if not weight or not len(out.contributions):
        return count
    row = out.contributions[count]
    row["text"], row["word"], row["shape"], row["key"], row["entry"] = place
    row["origin"], row["weight"] = origin, weight
    return count + 1


@helper
def _last_contrast(marks: Bytes, start: int, end: int) -> int:
    contrast = end - 1
    while contrast >= start and not marks[unsigned(contrast)] & CONTRAST:
        contrast -= 1
    return contrast


@helper
def _contrast_factor(word: int, start: int, contrast: int, vote: Vote) -> float:
    return 1.0 if contrast < start else vote.before_contrast if word < contrast else vote.after_contrast


@kernel
def _fill_factors(words: Words, vote: Vote, factors: Floats) -> None:
    for sentence in range(len(words.sentence_offsets) - 1):
        start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
        contrast = _last_contrast(words.marks, start, end)
        for word in range(start, end):
            factors[word] *= _contrast_factor(word, start, contrast, vote)


def word_factors(words: Words, text_offsets: Ints, vote: Vote) -> Floats:
    """What the phrases that start at each word are multiplied by, for those who fit leans."""
    lengths = np.diff(words.sentence_offsets[text_offsets])
    factors: Floats = np.repeat(np.maximum(lengths, 1) ** -vote.length_power, lengths)
    _fill_factors(words, vote, factors)
    return factors


@kernel
def add_up(matches: Matches, text_offsets: Ints, valences: Float32s, ballot: Ballot, out: Tally) -> int:
    """Gives the number of contributions."""
    words, phrases, sentences = matches
    vote, count = ballot.vote, 0
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        length = max(words.sentence_offsets[last] - words.sentence_offsets[first], 1)
        blend = between(ballot.blends, review_share(length, last - first, vote))
        scale = length**-vote.length_power
        score = opinion = 0.0
        for sentence in range(first, last):
            start, end = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
            contrast = _last_contrast(words.marks, start, end)
            for word in range(start, end):
                factor = scale * _contrast_factor(word, start, contrast, vote)
                listed = float(valences[unsigned(phrases.ids[unsigned(word)])]) if len(valences) else 0.0
                if listed:
                    is_negated = (words.marks[word] & NEGATED) != 0
                    listed = prior_weight(listed, is_negated, float(phrases.weights[SHAPES * word]), vote)
                    listed = factor * by_sign(listed, blend.praise, blend.complaint)
                    score += listed
                for shape in range(SHAPES):
                    at = unsigned(SHAPES * word + shape)
                    counted = factor * counted_part(float(phrases.weights[at]), blend)
                    leaning = factor * by_sign(float(phrases.leans[at]), blend.lean_praise, blend.lean_complaint)
                    opining = factor * blend.opinion * float(phrases.opinions[at])
                    score += counted + leaning
                    opinion += opining
                    if len(out.words.leans) and phrases.keys[at]:
                        prior = listed if shape == WORD else 0.0
                        _spread(out.words.leans, word, shape, counted + leaning + prior)
                        _spread(out.words.opinions, word, shape, opining)
                        place = text, word, shape, phrases.keys[at], wide(phrases.found[at])
                        count = _record(out, count, place, FROM_COUNTS, counted)
                        count = _record(out, count, place, ballot.lean_origin, leaning)
                        count = _record(out, count, place, FROM_WORD_LIST, prior)
            if len(sentences):
                best = sentences[sentence]
                weight = scale * by_sign(best["weight"], blend.praise, blend.complaint)
                score += weight
                place = text, start, best["matched"], best["node"], best["node"]
                count = _record(out, count, place, FROM_SENTENCE, weight)
        out.scored.scores[text] = score
        base = blend.base + blend.log_length * math.log(length) + blend.inverse_root / math.sqrt(length)
        out.scored.opinions[text] = opinion + base
    return count
