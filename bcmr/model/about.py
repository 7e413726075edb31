"""What a sentence says of one subject in it: the words' weights, faded by what lies between them and the subject."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from bcmr.index.search import Words
from bcmr.model.blend import Blend
from bcmr.model.evidence import evidence_of, spans_of, strongest
from bcmr.model.explanation import Explanation
from bcmr.model.scorer import Scorer
from bcmr.model.vote import FROM_SENTENCE, Matches, Scored, WordWeights
from bcmr.patterns.attention import Attention
from bcmr.patterns.phrases import GAPPED, SHAPE_WIDTHS
from bcmr.runtime.arrays import Array, Bytes, Floats, Ints, offsets_of, owners_of, value_positions
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.jit import helper, kernel
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import tokenise
from bcmr.text.words import CLAUSE_START, CONJUNCTION, CONTRAST, STOPWORD


class Labeller(Protocol):
    """A counting model, which imports this module."""

    scorer: Scorer
    labels: tuple[str, ...]

    def codes(self, scored: Scored) -> Ints: ...


class Places(NamedTuple):
    """By mention of a subject."""

    sentences: Ints
    starts: Ints  # in words
    ends: Ints


class Attended(NamedTuple):
    """By mention: its scores, and the factor of each word in a window around it."""

    scored: Scored
    firsts: Ints  # each window's first word
    offsets: Ints  # windows as runs of `factors`
    factors: Floats


@helper
def _barrier(marks: Bytes, word: int, end: int, attention: Attention) -> float:
    """The factor for crossing between this word and the one before it, in a sentence that ends at `end`."""
    mark = marks[word]
    if mark & CONTRAST:
        return attention.contrast
    if not mark & (CLAUSE_START | CONJUNCTION):
        return 1.0
    opening = word + 1 if mark & CONJUNCTION and word + 1 < end else word
    return attention.clause if marks[opening] & STOPWORD else attention.pause


@kernel
def _attend(
    marks: Bytes, places: Places, weights: WordWeights, attention: Attention, blend: Blend, out: Attended
) -> None:
    for mention in range(len(places.starts)):
        start, end, first = places.starts[mention], places.ends[mention], out.firsts[mention]
        shift = out.offsets[mention] - first
        last = out.offsets[mention + 1] - shift
        for word in range(start, end):
            out.factors[shift + word] = attention.own
        factor = 1.0
        for word in range(start - 1, first - 1, -1):
            factor *= _barrier(marks, word + 1, last, attention)
            out.factors[shift + word] = factor
            factor *= attention.word_before
        factor = 1.0
        for word in range(end, last):
            factor *= _barrier(marks, word, last, attention)
            out.factors[shift + word] = factor
            factor *= attention.word_after
        # From here it is scored as a text that is as long as its factors' sum.
        length = lean = opinion = 0.0
        for word in range(first, last):
            length += out.factors[shift + word]
        length = max(length, 1.0)
        for word in range(first, last):
            out.factors[shift + word] /= math.sqrt(length)
            lean += out.factors[shift + word] * weights.leans[word]
            opinion += out.factors[shift + word] * weights.opinions[word]
        base = blend.base + blend.log_length * math.log(length) + blend.inverse_root / math.sqrt(length)
        out.scored.scores[mention], out.scored.opinions[mention] = lean, opinion + base


def attend(scorer: Scorer, words: Words, weights: WordWeights, places: Places) -> Attended:
    """`weights` are those of `Scorer.word_weights`."""
    attention = scorer.method.attention
    firsts = np.maximum(places.starts - attention.reach, words.sentence_offsets[places.sentences])
    lasts = np.minimum(places.ends + attention.reach, words.sentence_offsets[places.sentences + 1])
    offsets = offsets_of(lasts - firsts)
    out = Attended(Scored(np.empty(len(firsts)), np.empty(len(firsts))), firsts, offsets, np.empty(offsets[-1]))
    _attend(words.marks, places, weights, attention, scorer.ballot.blends.sentence, out)
    return out


def contributions_about(scorer: Scorer, matches: Matches, attended: Attended) -> Array:
    """The table of contributions, in which each mention is a text. A phrase has the mean factor of its words."""
    offsets = matches.words.sentence_offsets
    rows = scorer.tally(matches, np.arange(len(offsets)), contrast=False).contributions
    rows = rows[rows["origin"] != FROM_SENTENCE]
    rows["weight"] *= np.diff(offsets)[rows["text"]] ** scorer.method.vote.length_power
    firsts, sizes, widest = attended.firsts, np.diff(attended.offsets), max(SHAPE_WIDTHS)
    bounds = np.searchsorted(rows["word"], np.column_stack([firsts - widest + 1, firsts + sizes]))
    mentions = owners_of(offsets_of(np.diff(bounds).ravel()))
    rows = rows[value_positions(bounds.ravel(), 2 * np.arange(len(firsts)))]
    steps = np.arange(widest)
    is_member = (steps < np.take(SHAPE_WIDTHS, rows["shape"])[:, None]) & ~np.outer(rows["shape"] == GAPPED, steps == 1)
    within = (rows["word"] - firsts[mentions])[:, None] + steps
    is_attended = is_member & (within >= 0) & (within < sizes[mentions, None])
    factors = attended.factors.take(attended.offsets[mentions, None] + within, mode="clip")
    rows["weight"] *= (factors * is_attended).sum(axis=1) / is_member.sum(axis=1)
    rows["text"] = mentions
    return rows[rows["weight"] != 0]  # type: ignore[no-any-return]


def explain_about(model: Labeller, text: str, subject: str) -> Explanation:
    """Where the text names the subject several times, this is their mean."""
    scorer, texts = model.scorer, from_strings([text])
    tokens, wanted = (tokenise(part, scorer.method.language) for part in (texts, from_strings([subject])))
    length = len(wanted.hashes)
    starts = np.arange(len(tokens.hashes) - length + 1 if length else 0)
    for step, word in enumerate(wanted.hashes):
        starts = starts[tokens.hashes[starts + step] == word]
    sentences = owners_of(tokens.sentence_offsets)
    starts = starts[sentences[starts] == sentences[starts + length - 1]]
    if not len(starts):
        raise BcmrError(f"The text does not mention {subject!r}. Give a word or phrase as it is written there.")
    matches = scorer.match(Words(tokens.hashes, tokens.marks, tokens.sentence_offsets))
    weights = scorer.word_weights(matches)
    attended = attend(scorer, matches.words, weights, Places(sentences[starts], starts, starts + length))
    attended.factors[:] /= len(starts)
    rows = contributions_about(scorer, matches, attended)
    rows["text"] = 0
    [evidence] = evidence_of(scorer, tokens, *strongest(rows, 1))
    mentions = owners_of(attended.offsets)
    words = np.arange(len(mentions)) - attended.offsets[mentions] + attended.firsts[mentions]
    leans = weights.leans * np.bincount(words, attended.factors, len(weights.leans))
    scored = Scored(*(values.mean(keepdims=True) for values in attended.scored))
    label = model.labels[model.codes(scored)[0]]
    return Explanation(text, label, float(scored.scores[0]), evidence, spans_of(texts, tokens, leans))
