"""Whether a slice of the reviews complains more than the rest, comparing like with like.

Reviews are compared only within a stratum, such as one hotel's reviews of one length, as Mantel and
Haenszel do. Longer reviews mention everything more, so without that, wordiness would look like decline.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bcmr.report.gather import Opinions
from bcmr.runtime.arrays import Array, Floats, Ints

WORSE, CANNOT_TELL, BETTER = 1, 0, -1
_LEAST_SCORE = 1.96  # no smaller one can pass any level
_LEAST_CHANGE = 0.03  # of the expected count; a very large file can prove a change that matters to nobody
_REVIEWS_PER_STRATUM = 10
_LENGTH_BINS = 4, 40  # the fewest and the most
_SMALLEST_GROUP = 8  # smaller ones share their strata


class Bar(NamedTuple):
    """What a table's verdicts must clear. The last two are in standard errors."""

    level: float  # the chance of any verdict where nothing differs
    lead: float = 1.96  # by so much, complaints have clearly moved further than praise
    talk: float = 0.7  # by less, praise has as good as not moved


def strata_of(words: Ints, groups: Ints | None = None) -> Ints:
    """Bins of length, within each group. They are as fine as the number of reviews allows."""
    groups = np.zeros(len(words), np.int64) if groups is None else groups
    is_large = np.bincount(groups) >= _SMALLEST_GROUP
    bins = int(np.clip(len(words) // (_REVIEWS_PER_STRATUM * max(is_large.sum(), 1)), *_LENGTH_BINS))
    # Long reviews hold more of the complaints, so they get more of the bins.
    edges = np.quantile(words, np.arange(1, bins) / bins, weights=np.sqrt(words), method="inverted_cdf")
    return (np.cumsum(is_large) * is_large)[groups] * bins + np.searchsorted(edges, words)


class _Excess(NamedTuple):
    """By slice, over the strata that it shares with another."""

    observed: Floats
    expected: Floats
    variance: Floats

    def scores(self) -> Floats:
        """In standard errors. A rare count is skewed, so this is the likelihood ratio of a like binomial."""
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = self.observed - self.expected
            count = self.observed - np.clip(gap, -0.5, 0.5)
            trials = np.maximum(self.expected / np.maximum(1 - self.variance / self.expected, 1e-6), count)
            parts = [(count, self.expected), (trials - count, trials - self.expected)]
            deviance = 2 * sum(np.where(seen > 0, seen * np.log(seen / due), 0) for seen, due in parts)
            return np.where(self.variance > 1e-9, np.sign(gap) * np.sqrt(np.maximum(deviance, 0)), 0)


class _Cells:
    """A cell is the reviews of one slice in one stratum. Slice -1 is left out."""

    def __init__(self, slices: Ints, count: int, strata: Ints) -> None:
        width = int(strata.max()) + 1
        keys, self._cell_of, self._sizes = np.unique(slices * width + strata, return_inverse=True, return_counts=True)
        self._left_out = int(np.searchsorted(keys, 0))
        self._slices, self._strata = np.divmod(keys[self._left_out :], width)
        self._count = count
        self.reviews = self._sizes[self._left_out :].astype(float)

    def tally(self, reviews: Array) -> Floats:
        return np.bincount(self._cell_of[reviews], minlength=len(self._sizes))[self._left_out :].astype(float)

    def excess(self, hits: Floats, sizes: Floats) -> _Excess:
        """Under the hypergeometric law of each cell within its stratum."""
        all_hits, total = (np.bincount(self._strata, values)[self._strata] for values in (hits, sizes))
        rate = all_hits / np.maximum(total, 1)
        variance = sizes * rate * (1 - rate) * (total - sizes) / np.maximum(total - 1, 1)
        columns = hits * (variance > 0), sizes * rate * (variance > 0), variance
        return _Excess(*(np.bincount(self._slices, column, self._count).astype(float) for column in columns))


def compare(
    opinions: Sequence[Opinions], slices: Ints, count: int, strata: Ints, bar: Bar, judged: slice = slice(None)
) -> Array:
    """A verdict by judged slice and subject.

    Worse means more complaints than like reviews have, and not just more talk: either praise is not up,
    or complaints are clearly further up than it is. Better is the reverse.
    """
    cells = _Cells(slices, count, strata)
    candidates, information = [], 0.0
    for complaints, praise in ((cells.tally(one.complaints), cells.tally(one.praise)) for one in opinions):
        excess = cells.excess(complaints, cells.reviews)
        scores, variance = excess.scores()[judged], excess.variance[judged]
        information += variance.sum()
        found = np.flatnonzero(
            (np.abs(scores) > _LEAST_SCORE)
            & (np.abs(excess.observed - excess.expected) > _LEAST_CHANGE * excess.expected)[judged]
        )
        if len(found):
            sign = np.sign(scores[found])
            talk = sign * cells.excess(praise, cells.reviews).scores()[judged][found]
            lead = sign * cells.excess(complaints, complaints + praise).scores()[judged][found]
            found = found[(lead > bar.lead) | ((talk < bar.talk) & (lead >= 0))]
        candidates.append((found, scores[found], variance[found]))
    verdicts = np.zeros((len(range(count)[judged]), len(opinions)), np.int8)
    for subject, (found, scores, variance) in enumerate(candidates):
        chances = np.array([math.erfc(abs(score) / math.sqrt(2)) for score in scores.tolist()])
        # The level is split by variance, so that little is spent on comparisons too small to show anything.
        verdicts[found, subject] = np.sign(scores) * (chances * information < bar.level * variance)
    return verdicts
