"""One pass over a file for the report: each review's label and columns, and the subjects that it judges."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from bcmr.corpus.copies import find_repeats
from bcmr.corpus.source import Batch, Source, distinct_strings
from bcmr.corpus.table import string_column
from bcmr.corpus.tally import PLACES_SHOWN
from bcmr.model.counting import NEUTRAL_CODE, POSITIVE_CODE, CountingModel, words_of
from bcmr.model.vote import Matches
from bcmr.patterns.reviews import Described, describe_reviews
from bcmr.report.periods import without_times
from bcmr.runtime.arrays import Array, Bools, Floats, Ints, offsets_of, owners_of
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.subjects.mentions import Subjects, find_mentions
from bcmr.text.scripts import in_unknown_script
from bcmr.text.tokeniser import Tokens, tokenise_in_runs

_TELLING_DATES = 20  # with fewer, a short review may well repeat on one date by chance


def match_held_out(model: CountingModel, tokens: Tokens) -> tuple[Matches, Described, Bools]:
    """Matches for each review as if it had not been trained on, and whether it was."""
    described = describe_reviews(tokens, model.stored_method.emphasis)
    classes, emphasis = model.trained.recall(tokens, described)
    matches = model.scorer.match_held_out(words_of(tokens), tokens.text_offsets, classes, emphasis)
    return matches, described, classes >= 0


class Column(NamedTuple):
    codes: Ints
    values: list[str]

    def take(self, rows: Array) -> "Column":
        return Column(self.codes[rows], self.values)

    def sizes(self) -> Ints:
        return np.bincount(self.codes, minlength=len(self.values))


class Opinions(NamedTuple):
    """On one subject: the reviews that complain and those that praise, in order. A review can do both."""

    complaints: Array
    praise: Array


@dataclass
class Reviews:
    """Those that count: they have text, and are not copies."""

    positions: Ints  # among the file's rows
    rows: Ints  # as a spreadsheet numbers them
    words: Ints
    scores: Floats
    codes: Ints
    ratings: Column
    groups: Column | None
    dates: Column | None
    opinions: list[Opinions]  # by subject
    counts: Counter[str]


class _Facts(NamedTuple):
    """By row."""

    fingerprints: Ints
    variants: Ints
    words: Ints
    known_words: Ints  # by run of rows
    was_trained_on: Bools
    scores: Floats
    codes: Ints


class _Examined(NamedTuple):
    facts: _Facts
    judged: list[Array]  # by subject and side: the rows of the batch
    columns: list[tuple[Ints, list[str]]]
    foreign: int  # rows in a script that the model does not know


def _examine(model: CountingModel, subjects: Subjects, batch: Batch) -> tuple[_Facts, list[Array]]:
    runs, pairs, size = [], [], max(batch.texts.size, 1)
    for first, tokens in tokenise_in_runs(batch.texts, model.language):
        matches, described, was_trained_on = match_held_out(model, tokens)
        scored = model.scorer.scores(matches, tokens.text_offsets)
        known = np.array([np.count_nonzero(matches.phrases.ids[: len(tokens.hashes)])])
        words, codes = np.diff(tokens.text_word_offsets), model.codes(scored)
        runs.append(
            _Facts(described.fingerprints, described.variants, words, known, was_trained_on, scored.scores, codes)
        )
        mentions = find_mentions(model, subjects, tokens, model.scorer.word_weights(matches))
        rows = first + owners_of(tokens.text_offsets)[mentions.places.sentences]
        sides = 2 * mentions.subjects + (mentions.codes == POSITIVE_CODE)
        pairs.append((sides * size + rows)[mentions.codes != NEUTRAL_CODE])
    facts = _Facts(*map(np.concatenate, zip(*runs, strict=True)))
    facts.words[list(batch.rows.problems)] = 0
    ordered = np.sort(np.concatenate(pairs))
    sides, rows = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], size)
    return facts, np.split(rows.astype(np.int32), np.searchsorted(sides, np.arange(1, 2 * len(subjects.names))))


def _merged(columns: Sequence[tuple[Ints, list[str]]]) -> Column:
    """The batches' columns as one, in which spaces around a value do not count."""
    written = string_column([value for _, values in columns for value in values])
    numbers, values = distinct_strings(pc.utf8_trim_whitespace(written))
    firsts = offsets_of(np.array([len(values) for _, values in columns]))
    return Column(
        np.concatenate([numbers[first + codes] for first, (codes, _) in zip(firsts, columns, strict=False)]), values
    )


def _opinions(batches: list[_Examined], is_used: Bools, subjects: int) -> list[Opinions]:
    numbers = np.where(is_used, np.cumsum(is_used, dtype=np.int32) - 1, -1)
    by_batch = np.split(numbers, np.cumsum([len(batch.facts.words) for batch in batches])[:-1])

    def reviews(side: int) -> Array:
        found = np.concatenate([own[batch.judged[side]] for own, batch in zip(by_batch, batches, strict=True)])
        return found[found >= 0]

    return [Opinions(reviews(2 * subject), reviews(2 * subject + 1)) for subject in range(subjects)]


def _is_exported_again(facts: _Facts, columns: list[Column]) -> Bools:
    """By row: whether all rows with its words agree in every column. What people repeat by chance has other dates."""
    _, firsts, texts = np.unique(facts.fingerprints, return_index=True, return_inverse=True)
    differs = np.any([column.codes != column.codes[firsts][texts] for column in columns], axis=0)
    return np.bincount(texts, differs)[texts] == 0  # type: ignore[no-any-return]


class ExtraColumns(NamedTuple):
    by: int | None
    date: int | None
    keeps_times: bool  # since the user's --date-format may name them


def gather(
    model: CountingModel,
    source: Source,
    subjects: Subjects,
    extra: ExtraColumns,
    progress: Progress,
) -> Reviews:
    def process(batch: Batch) -> _Examined:
        columns = batch.rows.columns
        if extra.date is not None and not extra.keeps_times:
            columns[-1] = without_times(columns[-1])
        facts, judged = _examine(model, subjects, batch)
        strings = [(batch.ratings, batch.rating_values), *map(distinct_strings, columns)]
        is_foreign = in_unknown_script(batch.texts, model.language) & (facts.words > 0)
        facts.words[is_foreign] = 0
        return _Examined(facts, judged, strings, int(is_foreign.sum()))

    batches, rows, unreadable = [], [], []
    counts: Counter[str] = Counter()
    for batch, examined in source.map(process, [column for column in (extra.by, extra.date) if column is not None]):
        batches.append(examined)
        rows.append(batch.row_numbers)
        unreadable += batch.row_numbers[list(batch.rows.problems)].tolist()
        counts.update(foreign=examined.foreign, placeholders=int(batch.is_placeholder.sum()))
        progress.advance(batch.texts.size)
    if unreadable:
        places = "; ".join(map(source.table.place, unreadable[:PLACES_SHOWN]))
        progress.warn(f"Left out {len(unreadable):,} unreadable row(s): {places}")
    if not any(batch.facts.words.any() for batch in batches):
        lack = "in a script that the model knows" if counts["foreign"] else "with text"
        raise BcmrError(f"There are no reviews to report on: {source.table.path} has no rows {lack}.")

    facts = _Facts(*map(np.concatenate, zip(*(batch.facts for batch in batches), strict=True)))
    ratings, *others = map(_merged, zip(*(batch.columns for batch in batches), strict=True))
    groups, dates = (others[0] if extra.by is not None else None), (others[-1] if extra.date is not None else None)
    repeats = find_repeats(facts.fingerprints, facts.variants, facts.words, model.stored_method.copies.least_words)
    is_used = (facts.words > 0) & ~repeats.is_dropped
    if dates and len(dates.values) >= _TELLING_DATES:
        is_used &= ~(repeats.is_copy & _is_exported_again(facts, [ratings, *others]))
    used = np.flatnonzero(is_used)
    counts.update(
        rows=len(is_used),
        reviews=len(used),
        without_text=int((facts.words == 0).sum()) - counts["foreign"],
        duplicates=int(np.count_nonzero(facts.words)) - len(used),
        trained_on=int(facts.was_trained_on[used].sum()),
        words=int(facts.words.sum()),
        known_words=int(facts.known_words.sum()),
    )
    return Reviews(
        positions=used,
        rows=np.concatenate(rows)[used],
        words=facts.words[used],
        scores=facts.scores[used],
        codes=facts.codes[used],
        ratings=ratings.take(used),
        groups=groups and groups.take(used),
        dates=dates and dates.take(used),
        opinions=_opinions(batches, is_used, len(subjects.names)),
        counts=counts,
    )
