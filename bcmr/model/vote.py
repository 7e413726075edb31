"""The kernel that turns matched patterns into scores, and into the table of what each one added."""

import math
from typing import Any, NamedTuple

import numpy as np

from bcmr.index.search import PhraseMatches, Words
from bcmr.model.blend import Blend, Blends, between, by_sign, counted_part, opinion_part, stored_part
from bcmr.patterns.method import Vote
from bcmr.patterns.phrases import GAPPED, SHAPE_WIDTHS, SHAPES
from bcmr.patterns.weights import prior_weight
from bcmr.runtime.arrays import Array, Bytes, Float32s, Floats, Ints, unsigned, wide
from bcmr.runtime.jit import float_helper, helper, kernel
from bcmr.text.words import CONTRAST, NEGATED

wide_float: Any = np.float64  # Numba's float() leaves a float32 as it is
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


@float_helper
def _sum_phrases(weights: Float32s, leans: Float32s, opinions: Float32s, blend: Blend) -> tuple[float, float]:
    """The score and the opinion of a stretch of matches, in a loop that vectorises."""
    score = opinion = 0.0
    for at in range(len(weights)):
        score += counted_part(wide_float(weights[at]), blend) + stored_part(wide_float(leans[at]), blend)
        opinion += opinion_part(wide_float(weights[at]), wide_float(opinions[at]), blend)
    return score, opinion


@helper
def _listed_weight(matches: Matches, word: int, valences: Float32s, blend: Blend, vote: Vote) -> float:
    valence = wide_float(valences[unsigned(matches.phrases.ids[unsigned(word)])]) if len(valences) else 0.0
    if not valence:
        return 0.0
    is_negated = (matches.words.marks[word] & NEGATED) != 0
    weight = prior_weight(valence, is_negated, wide_float(matches.phrases.weights[SHAPES * word]), vote)
    return by_sign(weight, blend.praise, blend.complaint)


class _Stretch(NamedTuple):
    """Words of one sentence that share a factor."""

    text: int
    start: int
    end: int
    factor: float


@helper
def _itemise(
    matches: Matches, stretch: _Stretch, valences: Float32s, blend: Blend, ballot: Ballot, out: Tally, count: int
) -> int:
    """What `add_up` has summed, phrase by phrase. Gives the new number of contributions."""
    phrases, factor = matches.phrases, stretch.factor
    for word in range(stretch.start, stretch.end):
        listed = factor * _listed_weight(matches, word, valences, blend, ballot.vote)
        for shape in range(SHAPES):
            at = unsigned(SHAPES * word + shape)
            if phrases.found[at] < 0 and not listed:
                continue
            counted = factor * counted_part(wide_float(phrases.weights[at]), blend)
            leaning = factor * stored_part(wide_float(phrases.leans[at]), blend)
            _spread(out.words.leans, word, shape, counted + leaning + listed)
            opinion = opinion_part(wide_float(phrases.weights[at]), wide_float(phrases.opinions[at]), blend)
            _spread(out.words.opinions, word, shape, factor * opinion)
            place = stretch.text, word, shape, phrases.keys[at], wide(phrases.found[at])
            count = _record(out, count, place, FROM_COUNTS, counted)
            count = _record(out, count, place, ballot.lean_origin, leaning)
            count = _record(out, count, place, FROM_WORD_LIST, listed)
            listed = 0.0
    return count


@kernel
def add_up(matches: Matches, text_offsets: Ints, valences: Float32s, ballot: Ballot, out: Tally) -> int:
    """Gives the number of contributions."""
    words, phrases, sentences = matches
    vote, count = ballot.vote, 0
    for text in range(len(text_offsets) - 1):
        first, last = text_offsets[text], text_offsets[text + 1]
        length = max(words.sentence_offsets[last] - words.sentence_offsets[first], 1)
        blend, log_length = between(ballot.blends, review_share(length, last - first, vote)), math.log(length)
        scale = math.exp(-vote.length_power * log_length)
        score, opinion = 0.0, blend.base + blend.log_length * log_length + blend.inverse_root / math.sqrt(length)
        for sentence in range(first, last):
            opening, closing = words.sentence_offsets[sentence], words.sentence_offsets[sentence + 1]
            contrast, start = _last_contrast(words.marks, opening, closing), opening
            while start < closing:
                end = contrast if start < contrast else closing
                factor = scale * _contrast_factor(start, opening, contrast, vote)
                low, high = SHAPES * start, SHAPES * end
                lean, part = _sum_phrases(
                    phrases.weights[low:high], phrases.leans[low:high], phrases.opinions[low:high], blend
                )
                for word in range(start, end if len(valences) else start):
                    lean += _listed_weight(matches, word, valences, blend, vote)
                score, opinion = score + factor * lean, opinion + factor * part
                if len(out.words.leans):
                    count = _itemise(matches, _Stretch(text, start, end, factor), valences, blend, ballot, out, count)
                start = end
            if len(sentences):
                best = sentences[sentence]
                weight = scale * by_sign(best["weight"], blend.praise, blend.complaint)
                score += weight
                place = text, opening, best["matched"], best["node"], best["node"]
                count = _record(out, count, place, FROM_SENTENCE, weight)
        out.scored.scores[text], out.scored.opinions[text] = score, opinion
    return count
