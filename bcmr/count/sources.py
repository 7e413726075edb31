"""In: each file's reviews and emphasis, by class. Out: scales of emphasis that give all sources one base rate.

Otherwise the topic words of a source with more complaints would read as complaints. A source is a file with both
classes, and it is scaled only if its base rate differs beyond chance, so a corpus split at random is left alone.
"""

import numpy as np

from bcmr.patterns.protection import Protection
from bcmr.runtime.arrays import Float32s, Ints


def source_scales(reviews: Ints, emphasis: Ints, protection: Protection) -> Float32s | None:
    """Each argument and the result have a row for each file and a column for each class. None if all are alike."""
    is_source = reviews.min(axis=1) >= protection.source_reviews
    if reviews.shape[1] != 2 or is_source.sum() < 2:
        return None
    negative, positive = reviews[is_source].T.astype(np.float64)
    rate = positive.sum() / (negative + positive).sum()
    deviations = np.abs(positive - rate * (negative + positive)) / np.sqrt(rate * (1 - rate) * (negative + positive))
    differs = deviations > protection.source_deviations
    log_odds_ratios = np.abs(np.log(positive / negative * (1 - rate) / rate))
    if not (log_odds_ratios[differs] > np.log(protection.source_odds)).any():
        return None
    overall = emphasis[is_source].sum(axis=0)
    unusual = np.flatnonzero(is_source)[differs]
    own = np.maximum(emphasis[unusual], 1)
    scales = np.ones(reviews.shape, np.float32)
    scales[unusual] = (overall / overall.sum()) / (own / own.sum(axis=1, keepdims=True))
    return scales.clip(1 / protection.source_scale, protection.source_scale)
