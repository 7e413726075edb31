"""What each subject's complaints cost in the rating, with the other subjects held equal."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bcmr.report.breakdowns import Z
from bcmr.report.gather import Opinions
from bcmr.runtime.arrays import Array, Floats

_LEAST_COMPLAINTS = 10
_CHUNK = 1 << 14  # reviews at a time


class Costs(NamedTuple):
    """By subject: how much lower a review that complains of it is rated. NaN where there are too few."""

    each: Floats
    margin: Floats  # of the 95% interval
    shares: Floats  # of the rated reviews that complain

    @property
    def overall(self) -> Floats:
        """How far the average rating would rise without these complaints."""
        return self.each * self.shares


def _chunks(columns: Sequence[Array], lengths: Floats, ratings: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The rated reviews' inputs and ratings."""
    for start in range(0, len(ratings), _CHUNK):
        own = ratings[start : start + _CHUNK]
        inputs = np.zeros((len(own), len(columns) + 2))
        for number, reviews in enumerate(columns):
            first, last = np.searchsorted(reviews, [start, start + _CHUNK])
            inputs[reviews[first:last] - start, number] = 1
        inputs[:, -2], inputs[:, -1] = lengths[start : start + _CHUNK], 1
        yield inputs[~np.isnan(own)], own[~np.isnan(own)]


def costs_of(opinions: Sequence[Opinions], words: Array, ratings: Floats) -> Costs:
    """Least squares on every subject's complaints and praise and on the length, with White's standard errors."""
    is_rated, lengths = ~np.isnan(ratings), np.log(words)
    columns = [*(one.complaints for one in opinions), *(one.praise for one in opinions)]
    size = len(columns) + 2
    # The slight ridge lets two subjects that always come together share their cost.
    products, moments, scatter = 1e-4 * np.eye(size), np.zeros(size), np.zeros((size, size))
    for inputs, rated in _chunks(columns, lengths, ratings):
        products += inputs.T @ inputs
        moments += inputs.T @ rated
    inverse = np.linalg.inv(products)
    effects = inverse @ moments
    for inputs, rated in _chunks(columns, lengths, ratings):
        inputs *= (rated - inputs @ effects)[:, None]
        scatter += inputs.T @ inputs
    count = is_rated.sum()
    variances = np.abs(np.diag(inverse @ scatter @ inverse))[: len(opinions)] * count / max(count - size, 1)
    complaints = np.array([is_rated[one.complaints].sum() for one in opinions])
    is_known = (np.minimum(complaints, count - complaints) >= _LEAST_COMPLAINTS) & (count > 2 * size)
    each = np.where(is_known, -effects[: len(opinions)], np.nan)
    return Costs(each, Z * np.sqrt(variances), complaints / max(count, 1))
