"""Corrections: sentences with the label that they should get. They are kept in the model, and outlast retraining.

They become a small index of their own. Each sentence moves its phrases as little as will give it
its label, and rare phrases most, so that similar sentences move with it and others hardly at all.
"""

from typing import NamedTuple

import numpy as np

from bcmr.index.counts import all_counts
from bcmr.index.draft import Draft
from bcmr.model.counting import NEUTRAL_CODE, Band, CountingModel, words_of
from bcmr.model.scorer import TAUGHT
from bcmr.model.vote import Scored, word_factors
from bcmr.patterns.phrases import SHAPES, phrase_keys, unpack
from bcmr.patterns.vocabulary import word_ids, word_marks
from bcmr.runtime import jit
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.hashing import hash_words
from bcmr.text.texts import from_strings
from bcmr.text.tokeniser import Tokens, tokenise
from bcmr.text.words import STOPWORD
from bcmr.training import tables

Corrections = dict[str, str]  # by text: its label
_PASSES = 200
_SLACK = 0.02


class _Lesson(NamedTuple):
    phrases: Ints
    factors: Floats
    score: float  # before any correction
    opinion: float
    code: int


def _needed_changes(lesson: _Lesson, score: float, opinion: float, band: Band, margin: float) -> tuple[float, float]:
    """What must be added to the sentence's score and to its opinion."""
    side = lesson.code - NEUTRAL_CODE
    edge = band[1] if (side or score) > 0 else -band[0]
    if not side:
        excess = max(abs(score) + opinion - edge + margin, 0.0)
        shrinking = min(excess / 2, abs(score))
        return -np.sign(score) * shrinking, shrinking - excess
    turning = max(2 * margin - side * score, 0.0)
    lacking = max(edge + margin - (side * score + turning + opinion), 0.0)
    return side * (turning + lacking / 2), lacking / 2


def _solve(lessons: list[_Lesson], freedom: Floats, band: Band, margin: float) -> tuple[Floats, Floats]:
    """Each phrase's lean and opinion, by projecting onto one sentence's needs after another."""
    leans, opinions = np.zeros((2, len(freedom)))
    for _ in range(_PASSES):
        largest = 0.0
        for lesson in lessons:
            phrases, factors = lesson.phrases, lesson.factors
            score, opinion = (
                lesson.score + float(leans[phrases] @ factors),
                lesson.opinion + float(opinions[phrases] @ factors),
            )
            score_change, opinion_change = _needed_changes(lesson, score, opinion, band, margin)
            direction = freedom[phrases] * factors
            leans[phrases] += score_change * direction / (direction @ factors)
            opinions[phrases] += opinion_change * direction / (direction @ factors)
            largest = max(largest, abs(score_change), abs(opinion_change))
        if largest < _SLACK:
            break
    return leans, opinions


def _occurrences(model: CountingModel, tokens: Tokens) -> Floats:
    """By word and shape: how often the model has seen that phrase."""
    found = model.scorer.match(words_of(tokens)).phrases.found[: SHAPES * len(tokens.hashes)].astype(np.int64)
    seen = np.zeros(len(found))
    for name in ("phrase_negative", "phrase_positive", "built_in_negative", "built_in_positive"):
        if name in model.generation.columns:
            seen[found >= 0] += all_counts(model.generation, name)[found[found >= 0]]
    return seen


def write_corrections(draft: Draft, model: CountingModel, corrections: Corrections) -> None:
    """Add the corrections to a draft that holds the model, which has none."""
    jit.expect()
    method, texts = model.stored_method, sorted(corrections)
    tokens = tokenise(from_strings(texts), model.language)
    vocabulary = np.setdiff1d(tokens.hashes, hash_words(model.language.groups))
    keys = np.empty(SHAPES * len(tokens.hashes), np.int64)
    phrase_keys(word_ids(vocabulary, tokens.hashes), tokens.marks, keys)
    phrases, first, numbers = np.unique(keys, return_index=True, return_inverse=True)

    rare = method.teaching.rare_count
    marks = word_marks(vocabulary, model.language)
    is_grammar = np.all([marks[slot >> 1] == STOPWORD for slot in unpack(phrases)], axis=0)
    freedom = (
        rare / (rare + _occurrences(model, tokens)[first]) * np.where(is_grammar, method.teaching.grammar_share, 1)
    )
    scored: Scored = model.score_words(words_of(tokens), tokens.text_offsets)
    factors = np.repeat(word_factors(words_of(tokens), tokens.text_offsets, method.vote), SHAPES)
    offsets, lessons = SHAPES * tokens.text_word_offsets, []
    for number, text in enumerate(texts):
        places = offsets[number] + np.flatnonzero(keys[offsets[number] : offsets[number + 1]])
        own, which = np.unique(numbers[places], return_inverse=True)
        score, opinion, code = scored.scores[number], scored.opinions[number], model.labels.index(corrections[text])
        if len(own):
            lessons.append(_Lesson(own, np.bincount(which, factors[places]).astype(float), score, opinion, code))
    margin = method.teaching.margin / model.sharpness
    leans, opinions = map(tables.fixed_point, _solve(lessons, freedom, model.band, margin))

    moved = np.flatnonzero(leans | opinions)
    columns = {"phrase_keys": phrases[moved], "phrase_leans": leans[moved], "phrase_opinions": opinions[moved]}
    tables.write_vocabulary(draft, vocabulary, TAUGHT)
    tables.write_phrases(draft, [columns], TAUGHT)
    info = draft.manifest["info"]
    draft.manifest |= {"corrections": {text: corrections[text] for text in texts}, "untaught_digest": info["digest"]}
    digest = draft.digest({"model": info["digest"], "corrections": corrections}, [])
    draft.manifest["info"] = info | {"corrections": len(texts), "digest": digest}
