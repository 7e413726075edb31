"""Turns two passes over a file into what the report says: one samples its text, and one counts every review."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.columns import find_column, may_hold_ids
from bcmr.corpus.language_check import in_language
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEGATIVE, POSITIVE, Scale, decide_scale, number_in
from bcmr.corpus.source import Source
from bcmr.model.base import DEMO_NOTE
from bcmr.model.counting import NEGATIVE_CODE, NEUTRAL_CODE, POSITIVE_CODE, CountingModel
from bcmr.report.breakdowns import Counts, Groups, Periods, by_group, by_period, count_by
from bcmr.report.costs import Costs, costs_of
from bcmr.report.excerpts import Excerpts, excerpts_of, masked
from bcmr.report.gather import ExtraColumns, Opinions, Reviews, gather
from bcmr.report.periods import to_periods
from bcmr.report.verdicts import strata_of
from bcmr.runtime.arrays import Floats, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress
from bcmr.subjects.find import find_subjects
from bcmr.subjects.sample import sample_reviews
from bcmr.subjects.topics import read_topics

SAMPLE_BYTES = 14_000_000  # about what the page has room for
MOST_BLAMED, MOST_PRAISED = 30, 15
LONGEST_NAME = 80  # of a group on the page, in characters
WHOLE_REVIEW = "(whole review)"
_KNOWN_SHARE, _POOR_AGREEMENT = 0.8, 0.78
_TELLING_RATINGS = 15  # of one class


@dataclass(frozen=True)
class Questions:
    by: str | None = None
    date_column: str | None = None
    period: str | None = None
    date_format: str | None = None
    topics: str | None = None


class Ratings(NamedTuple):
    is_stars: bool
    values: Floats  # by review: stars, or else 100 for a positive rating and 0 for another; NaN for none
    costs: Costs  # by subject but the first
    agreement: dict[str, float]  # by the rating's class: the share whose text leans its way
    contradicting: dict[str, Ints]  # by the rating's class: the reviews that read as the opposite, strongest first


@dataclass
class Findings:
    title: str
    notices: list[str]
    reviews: Reviews
    subjects: list[str]  # the first is the whole review; the rest are by their number of complaints
    found_as: Ints  # by subject but the first: its number in the excerpts
    opinions: list[Opinions]
    overall: Counts
    ratings: Ratings | None
    groups: Groups | None
    periods: Periods | None
    excerpts: Excerpts
    excerpted: Ints  # the review that each excerpt is


def _notices(reviews: Reviews, ratings: Ratings | None) -> Iterator[str]:
    """Reasons to distrust the page."""
    if ratings and ratings.agreement and np.mean(list(ratings.agreement.values())) < _POOR_AGREEMENT:
        shares = " and ".join(f"{share:.0%} of the {name}" for name, share in ratings.agreement.items())
        yield (
            f"The model agrees with only {shares} ratings, so do not rely on this report. "
            "Check the ratings' scale, or train a model on reviews like these."
        )
    if (known := reviews.counts["known_words"] / reviews.counts["words"]) < _KNOWN_SHARE:
        yield f"The model knows only {known:.0%} of this file's words, so it will miss complaints."
    if foreign := reviews.counts["foreign"]:
        yield f"Left out {foreign:,} review(s) in a script that the model does not know."


def _shown_subjects(opinions: list[Opinions], topics: int) -> Ints:
    """The user's topics, the most blamed and the most praised, by their number of complaints."""
    complaints, praise = np.array([[len(side) for side in one] for one in opinions], np.int64).reshape(-1, 2).T
    is_shown = np.arange(len(opinions)) < topics
    for counts, most in ((complaints, MOST_BLAMED), (praise, MOST_PRAISED)):
        is_shown[np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]] = True
    ranked = np.lexsort((-praise, -complaints))
    return ranked[is_shown[ranked]]


def _scale_of(reviews: Reviews, source: Source, options: ReadOptions) -> Scale | None:
    """An unclear scale is an error only where the user named the column."""
    values = dict(zip(reviews.ratings.values, reviews.ratings.sizes().tolist(), strict=True))
    with contextlib.suppress(*([] if options.rating_column else [BcmrError])):
        return decide_scale(repr(source.rating_name), values, options, are_ids=may_hold_ids(source.rating_name))
    return None


def _ratings(reviews: Reviews, opinions: list[Opinions], scale: Scale) -> Ratings:
    written, codes = reviews.ratings.values, reviews.ratings.codes
    numbers = [
        None
        if value not in scale.classes
        else number_in(value)
        if scale.is_stars
        else 100 * (scale.classes[value] == POSITIVE)
        for value in written
    ]
    values, agreement, contradicting = np.array(numbers, float)[codes], {}, {}
    for name, opposite in ((POSITIVE, NEGATIVE_CODE), (NEGATIVE, POSITIVE_CODE)):
        is_rated_so = np.array([scale.classes.get(value) == name for value in written])[codes]
        if is_rated_so.sum() >= _TELLING_RATINGS:
            agreement[name] = np.mean(np.sign(reviews.scores[is_rated_so]) == NEUTRAL_CODE - opposite)
        found = np.flatnonzero(is_rated_so & (reviews.codes == opposite))
        contradicting[name] = found[np.argsort(-np.abs(reviews.scores[found]), kind="stable")]
    return Ratings(scale.is_stars, values, costs_of(opinions[1:], reviews.words, values), agreement, contradicting)


def _periods(reviews: Reviews, opinions: list[Opinions], questions: Questions) -> Periods | None:
    if reviews.dates is None:
        return None
    slices, names, unit = to_periods(
        questions.date_column or "", *reviews.dates, questions.period, questions.date_format
    )
    return by_period(opinions, slices, names, unit, strata_of(reviews.words, reviews.groups and reviews.groups.codes))


def _source_bytes(reviews: Reviews, sampled: Ints) -> float:
    """What a review's group, date and rating take of the page. Each different value is stored once."""
    columns = filter(None, (reviews.groups, reviews.dates, reviews.ratings))
    values = (column.values[code] for column in columns for code in np.flatnonzero(column.take(sampled).sizes()))
    return sum(len(value[:LONGEST_NAME].encode()) for value in values) / max(len(sampled), 1)


def find(
    model: CountingModel, source: Source, options: ReadOptions, questions: Questions, progress: Progress
) -> Findings:
    table, source = source.table, in_language(source, model.language, options.language, progress)
    if (questions.period or questions.date_format) and not questions.date_column:
        raise BcmrError("--period and --date-format need --date-column.")
    by, date = (
        find_column(table.path, table.names, name, flag) if name else None
        for name, flag in ((questions.by, "--by"), (questions.date_column, "--date-column"))
    )
    topics = read_topics(questions.topics, model.language)

    progress.stage("Finding subjects")
    sample = sample_reviews(source, SAMPLE_BYTES)
    sample = sample._replace(texts=masked(sample.texts))
    subjects = find_subjects(sample.texts, topics, model.language)

    progress.stage("Reading reviews")
    reviews = gather(model, source, subjects, ExtraColumns(by, date, bool(questions.date_format)), progress)
    shown = _shown_subjects(reviews.opinions, subjects.topics)
    whole = Opinions(np.flatnonzero(reviews.codes == NEGATIVE_CODE), np.flatnonzero(reviews.codes == POSITIVE_CODE))
    opinions = [whole, *(reviews.opinions[subject] for subject in shown)]
    periods, scale = _periods(reviews, opinions, questions), _scale_of(reviews, source, options)
    ratings = _ratings(reviews, opinions, scale) if scale and scale.classes else None
    notices = list(_notices(reviews, ratings))
    for notice in notices:
        progress.warn(notice)

    progress.stage("Choosing quotes")
    numbers = np.searchsorted(reviews.positions[:-1], sample.rows)
    counted = np.flatnonzero(reviews.positions[numbers] == sample.rows)
    excerpts = excerpts_of(model, sample.take(counted).texts, subjects, _source_bytes(reviews, numbers[counted]))
    return Findings(
        title=os.path.basename(table.path),
        notices=[DEMO_NOTE] * model.is_demo + notices,
        reviews=reviews,
        subjects=[WHOLE_REVIEW, *(subjects.names[subject] for subject in shown)],
        found_as=shown,
        opinions=opinions,
        overall=count_by(opinions, np.zeros(len(reviews.rows), np.int64), 1),
        ratings=ratings,
        groups=reviews.groups and by_group(opinions, table.names[by or 0], reviews.groups, reviews.words, periods),
        periods=periods,
        excerpts=excerpts,
        excerpted=numbers[counted][: len(excerpts.offsets) - 1],
    )
