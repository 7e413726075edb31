"""Shares of reviews that complain, by group and by period, with intervals and cautious verdicts."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Floats, Ints

WORSE, BETTER, CANNOT_TELL = "worse", "better", "cannot tell"
ALPHA = 0.05
_Z = 1.96


class Shares(NamedTuple):
    """By slice of the reviews and by subject. Subject 0 is the review as a whole."""

    reviews: Ints
    negative: Ints
    positive: Ints
    share: Floats
    low: Floats
    high: Floats


def shares_by(slices: Ints, count: int, mentioned: Array) -> Shares:
    """Rows of slice -1 are left out. The interval is Wilson's."""
    order = np.argsort(slices, kind="stable")
    edges = np.searchsorted(slices[order], np.arange(count + 1))
    sums = np.array([np.count_nonzero(mentioned[order[start:end]], axis=0) for start, end in pairwise(edges)])
    reviews = np.diff(edges)[:, None]
    size = np.maximum(reviews, 1)
    share = sums[..., 0] / size
    centre, radius = share + _Z**2 / (2 * size), _Z * np.sqrt(share * (1 - share) / size + (_Z / (2 * size)) ** 2)
    low, high = (np.clip(edge / (1 + _Z**2 / size), 0, 1) for edge in (centre - radius, centre + radius))
    return Shares(reviews, sums[..., 0], sums[..., 1], share, low, high)


def verdicts(negative: Ints, reviews: Ints, other_negative: Ints, other_reviews: Ints) -> Array:
    """Fisher's exact test of each share against another. The level is split over all the subjects
    and slices, so that a table in which nothing differs seldom shows any verdict."""
    from scipy.stats import hypergeom

    draw = reviews + other_reviews, negative + other_negative, reviews
    level = ALPHA / (2 * negative.size)
    is_worse, is_better = hypergeom.sf(negative - 1, *draw) < level, hypergeom.cdf(negative, *draw) < level
    return np.where(is_worse, WORSE, np.where(is_better, BETTER, CANNOT_TELL))


def against_the_rest(shares: Shares, everything: Shares) -> Array:
    return verdicts(
        shares.negative, shares.reviews, everything.negative - shares.negative, everything.reviews - shares.reviews
    )


class Trend(NamedTuple):
    """Row 0 compares the later half of the periods with the earlier; row 1 the last period with all before it."""

    first_later: int
    before: Floats
    after: Floats
    verdicts: Array


def trend_of(shares: Shares) -> Trend:
    totals = np.cumsum(shares.reviews[:, 0])
    splits = [int(np.argmin(np.abs(totals[:-1] - totals[-1] / 2))) + 1 if len(totals) > 1 else 0, len(totals) - 1]
    late, early = (
        [np.array([values[part].sum(axis=0) for part in parts]) for values in (shares.negative, shares.reviews)]
        for parts in ([slice(split, None) for split in splits], [slice(split) for split in splits])
    )
    return Trend(
        splits[0],
        early[0] / np.maximum(early[1], 1),
        late[0] / np.maximum(late[1], 1),
        verdicts(late[0], late[1], early[0], early[1]),
    )
