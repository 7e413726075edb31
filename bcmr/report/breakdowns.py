"""The reviews by group and by period: counts, shares, a fair ranking and verdicts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.report.gather import Column, Opinions
from bcmr.report.verdicts import Bar, compare, strata_of
from bcmr.runtime.arrays import Array, Floats, Ints

Z = 1.96
# Their levels add up to the report's 5%. The trend has few comparisons and matters most, so its bar is the lowest.
_TREND_BAR = Bar(0.03, lead=1.645, talk=1.0)
_LATEST_BAR, _GROUP_BAR, _GROUP_TREND_BAR, _PERIOD_BAR = Bar(0.004), Bar(0.01), Bar(0.004), Bar(0.002)
_PRIOR_REVIEWS = 2, 200  # the least and the most that the average counts for in a group's rank


class Counts(NamedTuple):
    """By slice of the reviews and by subject. Subject 0 is the review as a whole."""

    reviews: Ints  # one column
    negative: Array
    positive: Array

    def take(self, slices: Array | slice) -> "Counts":
        return Counts(*(values[slices] for values in self))

    @property
    def share(self) -> Floats:
        return self.negative / np.maximum(self.reviews, 1)

    def interval(self) -> tuple[Floats, Floats]:
        """Wilson's, of the share."""
        size, share = np.maximum(self.reviews, 1), self.share
        centre, radius = share + Z**2 / (2 * size), Z * np.sqrt(share * (1 - share) / size + (Z / (2 * size)) ** 2)
        low, high = (np.clip(edge / (1 + Z**2 / size), 0, 1) for edge in (centre - radius, centre + radius))
        return low, high


def count_by(opinions: Sequence[Opinions], slices: Ints, count: int) -> Counts:
    """Slice -1 is left out."""

    def tally(chosen: Ints) -> Array:
        return np.bincount(chosen + 1, minlength=count + 1)[1:].astype(np.int32)

    sides = (np.column_stack([tally(slices[reviews]) for reviews in side]) for side in zip(*opinions, strict=True))
    return Counts(tally(slices).astype(np.int64)[:, None], *sides)


def _as_seen(verdicts: Array, own: Counts, other: Counts) -> Array:
    """Drops a verdict that the plain figures contradict: the share that complain, or complaints against praise."""
    balance = own.negative * other.positive.astype(float) - other.negative * own.positive.astype(float)
    return verdicts * (verdicts * (own.share - other.share) > 0) * (verdicts * balance >= 0)  # type: ignore[no-any-return]


def _against_the_rest(opinions: Sequence[Opinions], slices: Ints, counts: Counts, strata: Ints, bar: Bar) -> Array:
    verdicts = compare(opinions, slices, len(counts.reviews), strata, bar)
    return _as_seen(verdicts, counts, Counts(*(values.sum(axis=0, keepdims=True) for values in counts)))


def _against_before(opinions: Sequence[Opinions], halves: Ints, counts: Counts, strata: Ints, bar: Bar) -> Array:
    """Each odd slice against the even one before it."""
    later = slice(1, None, 2)
    verdicts = compare(opinions, halves, len(counts.reviews), strata, bar, later)
    return _as_seen(verdicts, counts.take(later), counts.take(slice(0, None, 2)))


class Trend(NamedTuple):
    """The later periods against the earlier."""

    first_later: int
    counts: Counts  # before, and since
    verdicts: Array


class Periods(NamedTuple):
    unit: str
    names: list[str]
    of_reviews: Ints  # -1 where the date is missing
    counts: Counts
    verdicts: Array  # against the other periods
    halves: Trend | None
    latest: Trend | None


def _sides(periods: Ints, first_later: int) -> Ints:
    return np.where(periods < 0, -1, periods >= first_later)


def by_period(opinions: Sequence[Opinions], periods: Ints, names: list[str], unit: str, strata: Ints) -> Periods:
    def trend(first_later: int, bar: Bar) -> Trend:
        sides = _sides(periods, first_later)
        counts = count_by(opinions, sides, 2)
        return Trend(first_later, counts, _against_before(opinions, sides, counts, strata, bar)[0])

    counts = count_by(opinions, periods, len(names))
    filled = np.flatnonzero(counts.reviews)
    totals = np.cumsum(counts.reviews)[filled]
    halves = latest = None
    if len(filled) > 1:
        halves = trend(int(filled[np.argmin(np.abs(totals[:-1] - totals[-1] / 2)) + 1]), _TREND_BAR)
        latest = trend(int(filled[-1]), _LATEST_BAR) if filled[-1] > halves.first_later else None
    verdicts = _against_the_rest(opinions, periods, counts, strata, _PERIOD_BAR)
    return Periods(unit, names, periods, counts, verdicts, halves, latest)


class Groups(NamedTuple):
    """Worst first."""

    column: str
    names: list[str]
    of_reviews: Ints
    counts: Counts
    verdicts: Array  # against the other groups
    trends: Array  # against each one's own past


def fair_shares(negative: Ints, reviews: Ints) -> Floats:
    """Each share drawn towards the average, by as much as chance explains of the spread (empirical Bayes)."""
    mean = negative.sum() / reviews.sum()
    noise = mean * (1 - mean)
    observed = (reviews * (negative / reviews - mean) ** 2).sum() - (len(reviews) - 1) * noise
    spread = observed / max(reviews.sum() - (reviews**2).sum() / reviews.sum(), 1)
    prior = np.clip(noise / max(spread, 1e-9) - 1, *_PRIOR_REVIEWS)
    return (negative + prior * mean) / (reviews + prior)  # type: ignore[no-any-return]


def by_group(opinions: Sequence[Opinions], column: str, groups: Column, words: Ints, periods: Periods | None) -> Groups:
    present = np.flatnonzero(sizes := groups.sizes())
    negative = np.bincount(groups.codes[opinions[0].complaints], minlength=len(sizes))
    names = np.array([groups.values[group] or "(blank)" for group in present.tolist()], object)
    order = np.argsort(names)
    order = order[np.argsort(-fair_shares(negative[present], sizes[present])[order], kind="stable")]
    ranks, count = np.zeros(len(sizes), np.int64), len(present)
    ranks[present[order]] = np.arange(count)
    slices = ranks[groups.codes]
    counts = count_by(opinions, slices, count)
    verdicts = _against_the_rest(opinions, slices, counts, strata_of(words), _GROUP_BAR)
    trends = np.zeros_like(verdicts)
    if periods and periods.halves:
        sides = _sides(periods.of_reviews, periods.halves.first_later)
        halves = np.where(sides < 0, -1, 2 * slices + sides)
        own_strata = np.unique(strata_of(words, slices) * count + slices, return_inverse=True)[1]
        trends = _against_before(opinions, halves, count_by(opinions, halves, 2 * count), own_strata, _GROUP_TREND_BAR)
    return Groups(column, names[order].tolist(), slices, counts, verdicts, trends)
