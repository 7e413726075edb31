"""Turns one pass over a file into what the report says."""

import contextlib
import os
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bcmr.corpus.columns import find_column
from bcmr.corpus.options import ReadOptions
from bcmr.corpus.ratings import NEGATIVE, POSITIVE, decide_scale
from bcmr.corpus.source import Source
from bcmr.model.counting import NEGATIVE_CODE, POSITIVE_CODE, CountingModel
from bcmr.model.vote import Scored
from bcmr.report.gather import Column, Gathered, gather
from bcmr.report.periods import to_periods
from bcmr.report.quotes import Quote, Sentences
from bcmr.report.subjects import Grammar, choose_subjects, read_topics
from bcmr.report.trends import Shares, Trend, against_the_rest, shares_by, trend_of
from bcmr.runtime.arrays import Array, Ints
from bcmr.runtime.errors import BcmrError
from bcmr.runtime.progress import Progress

SUBJECTS_SHOWN = 30
GROUPS_SHOWN = 50
CONTRADICTIONS_SHOWN = 10
WHOLE_REVIEW = "(whole review)"


@dataclass(frozen=True)
class Questions:
    by: str | None = None
    date_column: str | None = None
    period: str | None = None
    date_format: str | None = None
    topics: str | None = None


class Breakdown(NamedTuple):
    column: str
    names: list[str]
    shares: Shares
    verdicts: Array  # against all other reviews
    left_out: int  # groups, or reviews without a date


@dataclass
class Findings:
    title: str
    counts: dict[str, int]
    subjects: list[str]  # the first is the whole review
    overall: Shares
    quotes: list[dict[str, list[Quote]]]  # by subject and label
    groups: Breakdown | None
    periods: Breakdown | None
    trend: Trend | None
    contradictions: dict[str, tuple[int, list[list[Quote]]]]  # by the rating's class
    sentences: Sentences
    sampled_reviews: int
    sources: list[tuple[int, str]]  # the row and rating of each review in `sentences`
    is_demo: bool


def _by_group(column: str, groups: Column, mentioned: Array, overall: Shares) -> Breakdown:
    sizes = np.bincount(groups.codes, minlength=len(groups.values))
    shown = np.argsort(-sizes, kind="stable")[: min(GROUPS_SHOWN, np.count_nonzero(sizes))]
    slices = np.full(len(sizes), -1)
    slices[shown] = np.arange(len(shown))
    shares = shares_by(slices[groups.codes], len(shown), mentioned)
    names = [groups.values[group][:80] or "(blank)" for group in shown]
    return Breakdown(
        column, names, shares, against_the_rest(shares, overall), int(np.count_nonzero(sizes)) - len(shown)
    )


def _by_period(dates: Column, mentioned: Array, overall: Shares, questions: Questions) -> Breakdown:
    slices, names, period = to_periods(questions.date_column or "", *dates, questions.period, questions.date_format)
    shares = shares_by(slices, len(names), mentioned)
    return Breakdown(period, names, shares, against_the_rest(shares, overall), int((slices < 0).sum()))


def _contradicting(found: Gathered, codes: Ints, source: Source, options: ReadOptions) -> dict[str, Ints]:
    """By the rating's class: the rows whose text says the opposite, strongest first."""
    values = Counter(
        dict(
            zip(
                found.ratings.values,
                np.bincount(found.ratings.codes, minlength=len(found.ratings.values)).tolist(),
                strict=True,
            )
        )
    )
    scale = None
    with contextlib.suppress(*([] if options.rating_column else [BcmrError])):
        scale = decide_scale(repr(source.rating_name), values, options)
    if not scale or not scale.classes:
        return {}
    contradicting = {}
    for name, opposite in ((POSITIVE, NEGATIVE_CODE), (NEGATIVE, POSITIVE_CODE)):
        is_rated_so = np.array([scale.classes.get(value) == name for value in values])[found.ratings.codes]
        rows = np.flatnonzero(found.is_used & is_rated_so & (codes == opposite))
        contradicting[name] = rows[np.argsort(-np.abs(found.scores[rows]), kind="stable")]
    return contradicting


def find(
    model: CountingModel, source: Source, options: ReadOptions, questions: Questions, progress: Progress
) -> Findings:
    table = source.table
    if (questions.period or questions.date_format) and not questions.date_column:
        raise BcmrError("--period and --date-format need --date-column.")
    by, date = (
        find_column(table.path, table.names, name, flag) if name else None
        for name, flag in ((questions.by, "--by"), (questions.date_column, "--date-column"))
    )
    grammar = Grammar(model, read_topics(questions.topics, model.language))
    found = gather(model, source, grammar, by, date, questions.date_format, progress)

    progress.stage("Finding subjects")
    used, codes = found.is_used, model.codes(Scored(found.scores, np.zeros(len(found.scores))))
    subjects = choose_subjects(found.mentions, used, grammar.topics, model.language, SUBJECTS_SHOWN)
    totals = np.count_nonzero(subjects.mentioned, axis=0).reshape(-1, 2)
    ranking = np.lexsort((-totals[:, 1], -totals[:, 0]))
    whole = np.column_stack([codes[used] == NEGATIVE_CODE, codes[used] == POSITIVE_CODE])
    mentioned = np.concatenate([whole[:, None], subjects.mentioned[:, ranking]], axis=1)
    overall = shares_by(np.zeros(len(mentioned), np.int64), 1, mentioned)
    groups = found.groups and _by_group(
        table.names[by or 0], Column(found.groups.codes[used], found.groups.values), mentioned, overall
    )
    periods = found.dates and _by_period(
        Column(found.dates.codes[used], found.dates.values), mentioned, overall, questions
    )

    contradicting = _contradicting(found, codes, source, options)
    worst = {
        name: [row for row in rows[:CONTRADICTIONS_SHOWN].tolist() if row in found.texts]
        for name, rows in contradicting.items()
    }
    quoted = list(dict.fromkeys([*found.sample.tolist(), *(row for rows in worst.values() for row in rows)]))
    sentences = Sentences(model, grammar, [found.texts[row] for row in quoted])
    quotes: list[dict[str, list[Quote]]] = [{}]
    for subject in ranking:
        about = sentences.about(subjects, subject)
        quotes.append({NEGATIVE: sentences.strongest(about, -1, 3), POSITIVE: sentences.strongest(about, 1, 2)})

    def strongest_in(row: int) -> list[Quote]:
        own = np.flatnonzero(sentences.reviews == quoted.index(row))
        return sentences.strongest(own, int(np.sign(found.scores[row])), 2) or [sentences.quote(own[0])]

    return Findings(
        title=os.path.basename(table.path),
        counts={
            "rows": len(used),
            "reviews": int(used.sum()),
            "duplicates": int((found.has_text & ~used).sum()),
            "without_text": int((~found.has_text).sum()),
            "trained_on": int(found.was_trained_on[used].sum()),
        },
        subjects=[WHOLE_REVIEW, *(subjects.names[subject] for subject in ranking)],
        overall=overall,
        quotes=quotes,
        groups=groups,
        periods=periods,
        trend=trend_of(periods.shares) if periods else None,
        contradictions={
            name: (len(rows), list(map(strongest_in, worst[name]))) for name, rows in contradicting.items()
        },
        sentences=sentences,
        sampled_reviews=len(found.sample),
        sources=[(int(found.rows[row]), found.ratings.values[found.ratings.codes[row]][:30]) for row in quoted],
        is_demo=model.is_demo,
    )
