"""The exact binomial test, as bounds on a class's count (the paper's section 4.1)."""

from typing import NamedTuple

import numpy as np

from bcmr.runtime.arrays import Array, Floats, Ints


def _least_significant(totals: Ints, rates: Floats, alpha: float) -> Ints:
    """The least count whose upper tail is at most alpha; one more than the total where there is none."""
    from scipy.special import betainc, ndtri

    def is_significant(counts: Ints, at: Ints) -> Array:
        inside = np.clip(counts, 1, totals[at])
        tail = betainc(inside, totals[at] - inside + 1, rates[at])
        return (counts > totals[at]) | ((counts > 0) & (tail <= alpha))  # type: ignore[no-any-return]

    guess = totals * rates - ndtri(alpha) * np.sqrt(totals * rates * (1 - rates))
    bounds: Ints = np.minimum(np.ceil(guess).astype(np.int64), totals + 1)
    rising = falling = np.arange(len(totals))
    while len(rising := rising[~is_significant(bounds[rising], rising)]):
        bounds[rising] += 1
    while len(falling := falling[is_significant(bounds[falling] - 1, falling)]):
        bounds[falling] -= 1
    return bounds


class Bounds(NamedTuple):
    """For each total, the least count of each class that rejects neutrality."""

    negative: Ints
    positive: Ints


def bounds(totals: Ints, base_rates: Floats | float, alpha: float) -> Bounds:
    rates = np.broadcast_to(base_rates, totals.shape)
    return Bounds(_least_significant(totals, 1 - rates, alpha), _least_significant(totals, rates, alpha))


def signs(negative: Ints, positive: Ints, base_rates: Floats, alpha: float, kinds: Ints | int = 0) -> Ints:
    """1 or -1 for the side of its kind's base rate that a kept pattern falls on; 0 for any other pattern."""
    cases, which = np.unique((positive + negative) * len(base_rates) + kinds, return_inverse=True)
    totals, kinds = np.divmod(cases, len(base_rates))
    least = bounds(totals, base_rates[kinds], alpha)
    return (positive >= least.positive[which]).astype(np.int64) - (negative >= least.negative[which])


def least_unanimous(rate: float, alpha: float) -> int:
    """No pattern with fewer occurrences of a class of this rate can be significant for it."""
    return int(np.log(alpha) / np.log(rate) - 1e-6) + 1 if 0 < rate < 1 else 1 if rate <= 0 else 1 << 62
