"""`bcmr examples`: finds a pattern's sentences in a corpus, and counts them just as training does."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bcmr.browse.catalogue import stored_counts
from bcmr.browse.notation import ANY_STOPWORD, Pattern, parse_pattern
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEGATIVE, POSITIVE
from bcmr.corpus.source import Batch, Source
from bcmr.corpus.tally import Outcome, Tally, decide_scales, outcomes_of
from bcmr.model.counting import CountingModel
from bcmr.patterns.reviews import DUPLICATE_WORDS, describe_reviews, find_copies, with_class
from bcmr.runtime.arrays import Bools, Ints, row_sums
from bcmr.runtime.progress import Progress
from bcmr.text.tokeniser import Tokens, sentence_spans, tokenise_in_runs
from bcmr.text.words import CLAUSE_START, NEGATED, STOPWORD


class _Candidates(NamedTuple):
    """Reviews with all of the pattern's words: of two copies, the one that counts may be the one without a match."""

    rows: Ints
    fingerprints: Ints
    variants: Ints
    words: Ints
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


def _search(pattern: Pattern, source: Source, batch: Batch) -> tuple[_Candidates, Ints, list[Outcome]]:
    runs, lengths = [], []
    for first, tokens in tokenise_in_runs(batch.texts):
        offsets = tokens.text_word_offsets
        lengths.append(np.diff(offsets))
        rows = np.arange(len(offsets) - 1)
        for key in {slot.hash for slot in pattern.slots} - {0}:
            rows = np.intersect1d(rows, np.searchsorted(offsets, np.flatnonzero(tokens.hashes == key), "right") - 1)
        if len(rows):
            described = describe_reviews(tokens)
            matched = np.searchsorted(tokens.sentence_offsets, _match_starts(pattern, tokens), "right") - 1
            matched = matched[described.emphasis[matched] > 0]
            occurrences = row_sums(np.bincount(matched, minlength=len(described.emphasis)), tokens.text_offsets)
            shown = np.append(matched, 0)[np.searchsorted(matched, tokens.text_offsets[rows])]
            starts, ends = sentence_spans(batch.texts, first, tokens)
            runs.append(
                (
                    first + rows,
                    described.fingerprints[rows],
                    described.variants[rows],
                    lengths[-1][rows],
                    occurrences[rows],
                    starts[shown],
                    ends[shown],
                )
            )
    columns = (
        map(np.concatenate, zip(*runs, strict=True)) if runs else [np.zeros(0, np.int64)] * len(_Candidates._fields)
    )
    return _Candidates(*columns), *outcomes_of(source, batch, np.concatenate(lengths) > 0)


def _as_meant(model: CountingModel, text: str) -> tuple[Pattern, tuple[int, int] | None]:
    """The pattern exactly as written if the model has it, and otherwise with its negation marks filled in."""
    pattern = parse_pattern(text)
    if stored := stored_counts(model, pattern):
        return pattern, stored
    return pattern.with_implied_negation(), stored_counts(model, pattern.with_implied_negation())


def find_examples(
    model: CountingModel, written: str, sources: Sequence[Source], options: ReadOptions, most: int, progress: Progress
) -> dict[str, Any]:
    pattern, stored = _as_meant(model, written)
    progress.stage("Searching")
    batches, shown = [], {}
    per_rating: dict[str, int] = {}
    count = 0
    for source in sources:
        for batch, (found, which, outcomes) in source.map(lambda batch, source=source: _search(pattern, source, batch)):  # type: ignore[misc]
            which = which[found.rows]
            # Which rows count is known only at the end, so keep spare examples of every rating.
            for outcome in np.unique(which).tolist():
                rating = outcomes[outcome].rating
                room = max(4 * most - per_rating.get(rating, 0), 0)
                for position in np.flatnonzero((which == outcome) & (found.occurrences > 0))[:room].tolist():
                    per_rating[rating] = per_rating.get(rating, 0) + 1
                    file, row = source.table.locate(batch.rows_before + int(batch.rows.numbers[found.rows[position]]))
                    text = batch.texts.span(found.starts[position], found.ends[position])
                    shown[count + position] = {"sentence": text, "rating": rating, "file": file, "row": row}
            batches.append((source, outcomes, batch.rows_before, found, which))
            count += len(which)
            progress.advance(batch.texts.size)

    tally = Tally(decide_scales([batch[:2] for batch in batches], options, 2, progress))
    sides: dict[str | None, int] = {NEGATIVE: 0, POSITIVE: 1}
    classes = np.concatenate(
        [np.array([sides.get(name, -1) for name in tally.add(*batch[:3])])[batch[4]] for batch in batches]
    )
    tally.report(progress)
    found = _Candidates(*map(np.concatenate, zip(*(batch[3] for batch in batches), strict=True)))
    order, is_copy = find_copies(with_class(found.fingerprints, classes), found.variants)
    classes[order[is_copy & (found.words[order] >= DUPLICATE_WORDS)]] = -1
    examples = [example for position, example in sorted(shown.items()) if classes[position] >= 0]
    totals = {str(name): int(found.occurrences[classes == side].sum()) for name, side in sides.items()}
    in_model = {POSITIVE: stored[0], NEGATIVE: stored[1]} if stored else None
    return {"pattern": str(pattern), **totals, "model": in_model, "examples": examples[:most]}
