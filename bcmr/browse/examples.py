"""`bcmr examples`: finds a pattern's sentences in a corpus, and counts them just as training does."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.browse.catalogue import stored_counts
from bcmr.browse.notation import ANY_STOPWORD, Pattern, parse_pattern
from bcmr.corpus.copies import find_repeats, find_templated
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.rated import UNUSED, read_rated
from bcmr.corpus.ratings import NEGATIVE, POSITIVE
from bcmr.corpus.source import Batch, Source
from bcmr.model.counting import CountingModel
from bcmr.patterns.method import Method
from bcmr.patterns.reviews import describe_reviews, outline_reviews, with_class
from bcmr.runtime.arrays import Bools, Ints, row_sums
from bcmr.runtime.progress import Progress
from bcmr.text.texts import Texts
from bcmr.text.tokeniser import Tokens, sentence_spans, tokenise_in_runs
from bcmr.text.words import CLAUSE_START, NEGATED, STOPWORD


class _Candidates(NamedTuple):
    """Reviews with all of the pattern's common words: of two repeats, the one that counts may have no match."""

    rows: Ints
    fingerprints: Ints
    variants: Ints
    words: Ints
    outlines: Ints  # 0 for a review that cannot be a template
    occurrences: Ints
    starts: Ints  # of the first matching sentence
    ends: Ints


def _match_starts(pattern: Pattern, tokens: Tokens) -> Ints:
    width = len(pattern.slots)
    if pattern.is_sentence:
        starts: Ints = tokens.sentence_offsets[:-1][np.diff(tokens.sentence_offsets) == width]
    else:
        step, first = next((step, slot) for step, slot in enumerate(pattern.slots) if slot.hash)
        starts = np.flatnonzero(tokens.hashes == first.hash) - step
        starts = starts[(starts >= 0) & (starts + width <= len(tokens.hashes))]
    for step, slot in enumerate(pattern.slots):
        marks = tokens.marks[starts + step]
        fits: Bools = (tokens.hashes[starts + step] == slot.hash) | (not slot.hash)
        if pattern.is_sentence:
            fits &= (marks & STOPWORD != 0) == (slot.word == ANY_STOPWORD)
        else:
            fits &= ((marks & NEGATED == slot.is_negated) | (not slot.hash)) & (
                (marks & CLAUSE_START == 0) | (step == 0)
            )
        starts = starts[fits]
    return starts


class _Query(NamedTuple):
    pattern: Pattern
    method: Method
    common_words: Ints
    most: int


def _candidates_in(query: _Query, texts: Texts, first: int, tokens: Tokens) -> _Candidates:
    pattern, method = query.pattern, query.method
    offsets = tokens.text_word_offsets
    rows = np.arange(len(offsets) - 1)
    for key in np.intersect1d([slot.hash for slot in pattern.slots], query.common_words):
        rows = np.intersect1d(rows, np.searchsorted(offsets, np.flatnonzero(tokens.hashes == key), "right") - 1)
    if not len(rows):
        return _Candidates(*[rows] * len(_Candidates._fields))
    described = describe_reviews(tokens, method.emphasis)
    matched = np.searchsorted(tokens.sentence_offsets, _match_starts(pattern, tokens), "right") - 1
    matched = matched[described.emphasis[matched] > 0]
    occurrences = row_sums(np.bincount(matched, minlength=len(described.emphasis)), tokens.text_offsets)
    shown = np.append(matched, 0)[np.searchsorted(matched, tokens.text_offsets[rows])]
    starts, ends = sentence_spans(texts, first, tokens)
    fingerprints, variants, words = described.fingerprints[rows], described.variants[rows], np.diff(offsets)[rows]
    outlined = outline_reviews(tokens, query.common_words)
    outlines = (outlined.keys * outlined.may_be_template(method.protection))[rows]
    return _Candidates(
        first + rows, fingerprints, variants, words, outlines, occurrences[rows], starts[shown], ends[shown]
    )


class _Found(NamedTuple):
    candidates: _Candidates
    sentences: dict[int, str]  # by row


def _search(query: _Query, batch: Batch) -> tuple[_Found, Bools]:
    runs, has_words = [], []
    for first, tokens in tokenise_in_runs(batch.texts, query.method.language):
        runs.append(_candidates_in(query, batch.texts, first, tokens))
        has_words.append(np.diff(tokens.text_offsets) > 0)
    found = _Candidates(*map(np.concatenate, zip(*runs, strict=True)))
    ratings, sentences = batch.ratings[found.rows], {}
    # Which rows count is known only at the end, so keep spare examples of every rating.
    for rating in np.unique(ratings).tolist():
        for at in np.flatnonzero((ratings == rating) & (found.occurrences > 0))[: 4 * query.most].tolist():
            sentences[int(found.rows[at])] = batch.texts.span(found.starts[at], found.ends[at])
    return _Found(found, sentences), np.concatenate(has_words)


def _as_meant(model: CountingModel, text: str) -> tuple[Pattern, tuple[int, int] | None]:
    """The pattern exactly as written if the model has it, and otherwise with its negation marks filled in."""
    pattern = parse_pattern(text, model.language)
    if stored := stored_counts(model, pattern):
        return pattern, stored
    implied = pattern.with_implied_negation(model.language)
    return implied, stored_counts(model, implied)


def _leave_out_repeats(candidates: _Candidates, classes: Ints, method: Method) -> None:
    keys = with_class(candidates.fingerprints, classes[candidates.rows])
    repeats = find_repeats(keys, candidates.variants, candidates.words, method.copies.least_words)
    classes[candidates.rows[repeats.is_dropped]] = UNUSED
    left = _Candidates(*(column[~repeats.is_dropped & (candidates.outlines != 0)] for column in candidates))
    keys = with_class(left.outlines, classes[left.rows])
    is_templated = find_templated(keys, left.fingerprints, left.variants, method.protection.template_reviews)
    classes[left.rows[is_templated]] = UNUSED


def find_examples(
    model: CountingModel, written: str, sources: Sequence[Source], options: ReadOptions, most: int, progress: Progress
) -> dict[str, Any]:
    pattern, stored = _as_meant(model, written)
    progress.stage("Searching")
    method = model.stored_method
    query = _Query(pattern, method, model.trained.common_words, most)
    rated = read_rated(sources, functools.partial(_search, query), options, 2, progress)
    blocks = list(zip(rated.starts.tolist(), rated.results, strict=False))
    placed = (found.candidates._replace(rows=start + found.candidates.rows) for start, found in blocks)
    candidates = _Candidates(*map(np.concatenate, zip(*placed, strict=True)))
    classes = rated.classes([NEGATIVE, POSITIVE])
    _leave_out_repeats(candidates, classes, method)

    sentences = sorted((start + row, text) for start, found in blocks for row, text in found.sentences.items())
    examples = []
    for row, sentence in [(row, sentence) for row, sentence in sentences if classes[row] != UNUSED][:most]:
        file, number, rating = rated.origin(row)
        examples.append({"sentence": sentence, "rating": rating, "file": file, "row": number})
    negative, positive = (int(candidates.occurrences[classes[candidates.rows] == side].sum()) for side in (0, 1))
    in_model = {POSITIVE: stored[0], NEGATIVE: stored[1]} if stored else None
    return {"pattern": str(pattern), NEGATIVE: negative, POSITIVE: positive, "model": in_model, "examples": examples}
