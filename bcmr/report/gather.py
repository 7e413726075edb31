"""One pass over a file for the report: every review's facts, and the text of a few."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.copies import find_repeats
from bcmr.corpus.source import Batch, Source, distinct_strings
from bcmr.corpus.tally import PLACES_SHOWN
from bcmr.model.counting import CountingModel, words_of
from bcmr.model.vote import Matches
from bcmr.patterns.reviews import Described, describe_reviews, sample_rank, with_class
from bcmr.report.periods import without_times
from bcmr.report.subjects import Grammar, MentionCollector, Mentions
from bcmr.runtime.arrays import Bools, Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.text.tokeniser import Tokens, tokenise_in_runs

SAMPLE_BYTES = 4_000_000
CONTRADICTIONS_KEPT = 20


def match_held_out(model: CountingModel, tokens: Tokens) -> tuple[Matches, Described, Bools]:
    """Matches for each review as if it had not been trained on, and whether it was."""
    described = describe_reviews(tokens, model.stored_method.emphasis)
    trained = model.generation.array("fingerprints") if model.scorer.has_counts else np.zeros(1, np.int64)
    classes = np.full(len(described.fingerprints), -1)
    for side in (0, 1):
        keys = with_class(described.fingerprints, side)
        classes[trained[np.searchsorted(trained[:-1], keys)] == keys] = side
    matches = model.scorer.match_held_out(words_of(tokens), tokens.text_offsets, classes, described.emphasis)
    return matches, described, classes >= 0


class Column(NamedTuple):
    codes: Ints
    values: list[str]


def _merged(columns: Sequence[tuple[Ints, list[str]]]) -> Column:
    numbers: dict[str, int] = {}
    codes = [
        np.array([numbers.setdefault(value.strip(), len(numbers)) for value in values], np.int64)[codes]
        for codes, values in columns
    ]
    return Column(np.concatenate(codes), list(numbers))


@dataclass
class Gathered:
    """By row of the file."""

    rows: Ints
    has_text: Bools
    is_used: Bools  # has text, and is not a copy
    was_trained_on: Bools
    scores: Floats
    ratings: Column
    groups: Column | None
    dates: Column | None
    mentions: list[Mentions]
    texts: dict[int, str]  # of the sample, and of the reviews most likely to contradict their rating
    sample: Ints  # in a seeded random order


class _Facts(NamedTuple):
    fingerprints: Ints
    variants: Ints
    words: Ints
    was_trained_on: Bools
    scores: Floats


def _examine(model: CountingModel, grammar: Grammar, batch: Batch) -> tuple[_Facts, Mentions]:
    collector, runs = MentionCollector(grammar), []
    for first, tokens in tokenise_in_runs(batch.texts, model.language):
        matches, described, was_trained_on = match_held_out(model, tokens)
        collector.add(first, tokens, model.codes(model.scorer.scores(matches, np.arange(len(tokens.sentence_offsets)))))
        scores = model.scorer.scores(matches, tokens.text_offsets).scores
        runs.append(
            (described.fingerprints, described.variants, np.diff(tokens.text_word_offsets), was_trained_on, scores)
        )
    facts = _Facts(*map(np.concatenate, zip(*runs, strict=True)))
    facts.words[list(batch.rows.problems)] = 0
    return facts, collector.finish()


class _Keeper:
    """Keeps the text of the reviews that hash lowest, up to a size, and of each rating's extremes."""

    def __init__(self) -> None:
        self.sample: list[tuple[float, int, str]] = []
        self.extremes: dict[tuple[str, int], list[tuple[float, int, str]]] = {}
        self._limit = 1.0

    def add(self, first: int, batch: Batch, facts: _Facts) -> None:
        ranks = sample_rank(facts.fingerprints)
        rows = np.flatnonzero((ranks < self._limit) & (facts.words > 0))
        self.sample += [
            (rank, first + row, batch.texts.text(row))
            for row, rank in zip(rows.tolist(), ranks[rows].tolist(), strict=True)
        ]
        self.sample.sort()
        sizes = np.cumsum([min(len(text), SAMPLE_BYTES // 20) + 20 for _, _, text in self.sample])
        if (room := int(np.searchsorted(sizes, SAMPLE_BYTES))) < len(self.sample):
            self._limit, self.sample = self.sample[room][0], self.sample[:room]
        for code, rating in enumerate(batch.rating_values[:100]):
            rows = np.flatnonzero(batch.ratings == code)
            for sign in (1, -1):
                kept = self.extremes.setdefault((rating, sign), [])
                bar = kept[-1][0] if len(kept) == CONTRADICTIONS_KEPT else 0
                strong = rows[sign * facts.scores[rows] > bar]
                strong = strong[np.argsort(-sign * facts.scores[strong], kind="stable")[:CONTRADICTIONS_KEPT]]
                kept += [(sign * facts.scores[row], first + row, batch.texts.text(row)) for row in strong.tolist()]
                kept[:] = sorted(kept, key=lambda item: (-item[0], item[1]))[:CONTRADICTIONS_KEPT]


def gather(
    model: CountingModel,
    source: Source,
    grammar: Grammar,
    by: int | None,
    date: int | None,
    date_format: str | None,
    progress: Progress,
) -> Gathered:
    extra = [column for column in (by, date) if column is not None]

    def process(batch: Batch) -> tuple[_Facts, Mentions, list[tuple[Ints, list[str]]]]:
        columns = batch.rows.columns
        if date is not None and not date_format:
            columns[-1] = without_times(columns[-1])
        return *_examine(model, grammar, batch), list(map(distinct_strings, columns))

    progress.stage("Reading reviews")
    keeper, count = _Keeper(), 0
    all_facts, mentions, columns, rows, unreadable = [], [], [], [], []
    for batch, (facts, found, extras) in source.map(process, extra):
        keeper.add(count, batch, facts)
        count += batch.texts.size
        all_facts.append(facts)
        mentions.append(found)
        columns.append([(batch.ratings, batch.rating_values), *extras])
        rows.append(batch.row_numbers)
        unreadable += batch.row_numbers[list(batch.rows.problems)].tolist()
        progress.advance(batch.texts.size)
    if unreadable:
        progress.warn(
            f"Left out {len(unreadable):,} unreadable row(s): "
            f"{'; '.join(map(source.table.place, unreadable[:PLACES_SHOWN]))}"
        )
    if not any(facts.words.any() for facts in all_facts):
        raise BcmrError(f"There are no reviews to report on: {source.table.path} has no rows with text.")
    facts = _Facts(*map(np.concatenate, zip(*all_facts, strict=True)))
    ratings, *others = map(_merged, zip(*columns, strict=True))
    repeats = find_repeats(facts.fingerprints, facts.variants, facts.words, model.stored_method.copies.least_words)
    is_used = (facts.words > 0) & ~repeats.is_dropped
    texts = {row: text for kept in (keeper.sample, *keeper.extremes.values()) for _, row, text in kept if is_used[row]}
    sample = np.array([row for _, row, _ in keeper.sample if is_used[row]], np.int64)
    groups, dates = (others[0] if by is not None else None), (others[-1] if date is not None else None)
    return Gathered(
        np.concatenate(rows),
        facts.words > 0,
        is_used,
        facts.was_trained_on,
        facts.scores,
        ratings,
        groups,
        dates,
        mentions,
        texts,
        sample,
    )
